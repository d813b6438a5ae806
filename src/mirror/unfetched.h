#pragma once

#include "mirror/rules/plan.h"

namespace ckptfs::mirror {

// Takes a snapshot of the whole store, and tells `why` with its name.
Status keep_in_snapshot(volume::Volume& volume, std::string_view why, const Tell& tell);

// The store's files that the tree was not given. The job cannot see them, so where they are in its
// way, there is no telling whether it would have kept them. They go, but stay in a snapshot.
class Unfetched {
 public:
  Unfetched(volume::Volume& volume, Copier& copier, Changes& changes, Tell tell)
      : volume_(volume), copier_(copier), changes_(changes), tell_(std::move(tell)) {}

  // Where the job has moved a directory that has some, moves it in the store too.
  Status follow_moves();
  // Call it before the batch is applied.
  Status make_way_for(const Batch& batch, const StoredSaves& saves);
  // A job that begins again would be resumed from the old run's higher steps. They go if it removed
  // their directory, and are else only passed over. Returns whether anything changed.
  Result<bool> pass_over_abandoned_steps(const StoredSaves& saves);

 private:
  std::vector<std::string> below(const std::string& path) const;
  std::vector<std::string> files_of(const Save& save) const;
  bool is_in_the_tree(const Save::File& file) const;
  std::string find_moved(const std::string& directory) const;  // Empty if it has left the tree.
  bool was_cleared(std::string_view path) const;
  Result<bool> give_way(const Save& higher, const Save& newer);
  Status keep(std::string_view why);
  Status remove(const std::string& path);

  volume::Volume& volume_;
  Copier& copier_;
  Changes& changes_;
  const Tell tell_;
  bool has_snapshot_ = false;  // One holds them all.
  bool has_told_of_higher_ = false;
};

}  // namespace ckptfs::mirror
