#pragma once

#include <list>

#include "ckptfs/checkpoints/checkpoints.h"
#include "ckptfs/history/holds.h"
#include "scanner.h"

namespace ckptfs::checkpoints {

// A checkpoint that has been found complete, and that the waiter is not done with.
struct Queued {
  enum class Stage {
    settling,  // Its job may be about to add to it.
    growing,   // It has, and is not complete again yet. Those behind it do not wait.
    ready,     // It is still kept up with what its job adds.
    fixed,     // The live one is being overwritten or removed, or it has been given out.
  };

  CheckpointInfo info;
  history::HoldPtr hold;
  std::vector<std::string> upload_keys;  // Empty without a bucket.
  uint64_t number = 0;                   // Zero until it is given out.

  Stage stage = Stage::fixed;
  Deadline settled_at;
  bool has_settled = false;
  uint64_t found_in = 0;  // This and the next are numbers of scans.
  uint64_t seen_in = 0;
  Timestamp rank;
  std::map<std::string, ContentId> members;  // By path.
  std::vector<ContentId> tensors;
  InodeId inode;  // Of its directory, or of its only file if that has one name.
  uint64_t needed_commit = kv::UploadPosition::kNotDurable;
  uint64_t record = 0;
};

// One watch's checkpoints, in order, with a copy in the handover. Not thread-safe.
class WatchQueue {
 public:
  static constexpr size_t kMaxCheckpoints = 1024;
  static constexpr size_t kMaxFiles = 32768;

  using Position = std::list<Queued>::iterator;

  // Its records begin with `prefix`. `holds` are the last daemon's.
  WatchQueue(Handover& handover, std::string prefix,
             const std::map<uint64_t, history::HoldPtr>& holds);

  Position begin() { return queue_.begin(); }
  Position end() { return queue_.end(); }
  bool is_full() const { return queue_.size() >= kMaxCheckpoints || files_ >= kMaxFiles; }

  // Behind all that earlier scans have found, and by rank among those of its own.
  void add(Queued queued);
  void replace(Position old, Queued queued);
  Position remove(Position position);
  void give_out(Queued& queued);

 private:
  void save(const Queued& queued);
  std::string key_of(uint64_t record) const;

  Handover& handover_;
  const std::string prefix_;
  std::list<Queued> queue_;
  size_t files_ = 0;
  uint64_t last_record_ = 0;
  uint64_t given_out_ = 0;
};

}  // namespace ckptfs::checkpoints
