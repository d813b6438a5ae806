#pragma once

#include "checkpoints/survey/checkpoint.h"

namespace ckptfs::checkpoints {

// The tensor files that a watch has dealt with, by content, so that a checkpoint is not new again
// when it is renamed, restored or partly deleted. Not thread-safe.
class SeenFiles {
 public:
  static constexpr size_t kMaxFiles = 262144;

  // Its records in the handover begin with `prefix`.
  SeenFiles(Handover& handover, std::string prefix);

  static std::vector<ContentId> files_of(const Checkpoint& checkpoint);

  // Whether it has tensors that were not seen, or has just been given the name of a step.
  bool is_new(const Checkpoint& checkpoint);
  void add(const Checkpoint& checkpoint);
  void remove(const std::vector<ContentId>& files);

  // These go around a scan of everything. If there are many, the files that is_new() has not been
  // asked about in between are forgotten. Fails if too many are left.
  void begin_round() { ++round_; }
  Status end_round();

 private:
  struct Seen {
    uint32_t round = 0;
    bool as_a_step = false;
  };

  std::string key_of(ContentId file) const;

  Handover& handover_;
  const std::string prefix_;
  std::unordered_map<ContentId, Seen> seen_;
  uint32_t round_ = 0;
};

}  // namespace ckptfs::checkpoints
