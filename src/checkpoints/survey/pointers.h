#pragma once

#include "checkpoint.h"

namespace ckptfs::checkpoints {

// A file that says which checkpoint is the latest, or any symbolic link.
struct Pointer {
  static constexpr size_t kMaxSize = 4 * kKiB;

  Entry entry;
  std::string text;
  std::string target;    // The checkpoint name in `text`.
  bool resumes = false;  // Jobs resume from its target, unlike that of a link "best".
  bool waits_for_all_ranks = false;
  bool open = false;

  bool is_torn() const { return !open && (target.empty() || entry.inode.unfinished); }

  // A pointer may give the checkpoint's name, one of its files, or just its step.
  bool names(const Checkpoint& checkpoint) const;
};

bool is_resumed_from(const Entry& entry);
Result<Pointer> read_pointer(const Context& context, const Entry& entry);

// The text of a pointer to `to`, in the style of `model`, which may be torn.
std::string text_naming(const Pointer& model, const Checkpoint& to);

}  // namespace ckptfs::checkpoints
