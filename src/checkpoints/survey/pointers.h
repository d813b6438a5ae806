#pragma once

#include "checkpoint.h"

namespace ckptfs::checkpoints {

// A file that says which checkpoint is the latest, or any symbolic link.
struct Pointer {
  static constexpr size_t kMaxSize = 4 * kKiB;

  Entry entry;
  std::string text;
  std::string target;    // The name in it.
  bool resumes = false;  // A job resumes from what it names. A link "best" is only kept in order.
  bool waits_for_all_ranks = false;
  bool open = false;

  bool is_torn() const { return !open && (target.empty() || entry.inode.unfinished); }

  // By its name, by one of its files, or by its step alone.
  bool names(const Checkpoint& checkpoint) const;
};

bool is_resumed_from(const Entry& entry);
Result<Pointer> read_pointer(const Context& context, const Entry& entry);

// What it would hold to name `to`, written in the manner of `model`, which may be torn.
std::string text_naming(const Pointer& model, const Checkpoint& to);

}  // namespace ckptfs::checkpoints
