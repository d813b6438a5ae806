#pragma once

#include <map>
#include <set>

#include "ckptfs/checkpoints/checkpoints.h"

namespace ckptfs::mirror {

using Save = checkpoints::CheckpointFiles;

// The checkpoints that a store had at one moment, by the paths of their files.
class StoredSaves {
 public:
  static Result<StoredSaves> of(checkpoints::Checkpoints& checkpoints);

  const std::vector<Save>& all() const { return all_; }
  // The one that has this file, or owns this directory or one above the path. Or null.
  const Save* holding(std::string_view path) const;
  // For a small file such as "meta_5.json", which the store counts only once each save has one.
  const Save* of_the_same_step(std::string_view path) const;
  const Save::File* file_at(std::string_view path) const;
  // Of the newest sound save's file whose path differs only in its step. Or zero.
  uint64_t size_of_one_like(std::string_view path) const;
  // The one that a marker at this path would show as unfinished. Or null.
  const Save* marked_by(std::string_view path) const;
  // The one that a pointer or a link with this text names, by its name, a file or its step. Or
  // null.
  const Save* named_by(std::string_view directory, std::string_view text) const;
  // Whether its job renames each save to the next number, and so needs them all.
  bool is_shifted(const Save& save) const { return shifted_.contains(save.series); }
  bool is_alone_in_its_series(const Save& save) const;
  // The save_key() of each save that is not complete.
  const std::set<std::string>& partial_keys() const { return partial_keys_; }

 private:
  std::vector<Save> all_;
  std::map<std::string, std::pair<size_t, size_t>, std::less<>> files_;
  std::map<std::string, size_t, std::less<>> directories_;
  std::map<std::string, size_t, std::less<>> markers_;
  std::map<std::string, size_t> steps_;    // By save_key().
  std::map<std::string, uint64_t> sizes_;  // By without_steps().
  std::set<size_t> shifted_;
  std::set<std::string> partial_keys_;
};

// When its last tensors were written.
Timestamp time_of(const Save& save);

// Whether the store has a save there that a job could resume from, and a torn one must not replace.
inline bool is_sound(const Save* save) {
  return save != nullptr && (save->state == checkpoints::State::complete || save->may_be_resumed);
}

}  // namespace ckptfs::mirror
