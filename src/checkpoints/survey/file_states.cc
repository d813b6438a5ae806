#include "file_states.h"

#include "ckptfs/base/cancellation.h"
#include "ckptfs/checkpoints/file_policy.h"
#include "ckptfs/conventions/names.h"
#include "ckptfs/history/entry.h"
#include "ckptfs/store/scan.h"

namespace ckptfs::checkpoints {
namespace {

using conventions::Kind;

// Shorter than the header of any format.
constexpr uint64_t kTooShort = 64;

}  // namespace

Result<FileState> FileStates::of(const fs::Inode& file) {
  if (!file.is_file()) return FileState();
  const bool damaged = TRY(store_.is_known_damaged(file.content));
  Result<FileState> state = damaged ? FileState() : of_sound_file(file);
  // A save must not wait for a download, so assume the file is whole: its writer went on from it.
  const bool out_of_reach =
      state.is(Errc::unavailable) && Cancellation::of_this_thread().is_cancelled();
  if (!damaged && !out_of_reach && !state.is(Errc::corrupt)) return state;
  return FileState{.holds_tensors = may_hold_tensors(file), .damaged = !out_of_reach};
}

Result<FileState> FileStates::of_sound_file(const fs::Inode& file) {
  const bool candidate = may_hold_tensors(file);
  if (file.known_whole && candidate) return FileState{.holds_tensors = true};
  const std::string name = conventions::final_of(file.place.name);
  const bool describes = conventions::describes_a_save(name);
  if (!candidate && !describes) return FileState();
  if (file.size == 0) {
    const bool for_tensors = conventions::vouches_for_tensors(name);
    return FileState{.torn = describes || (for_tensors && !conventions::may_be_empty(name))};
  }
  const std::string key = WireWriter().varint(file.content.value).raw(name).take();
  {
    Lock lock(mutex_);
    if (const auto found = remembered_.find(key); found != remembered_.end()) return found->second;
  }
  const FileState state = TRY(examine(file, name));
  Lock lock(mutex_);
  if (remembered_.size() >= kMaxRemembered) remembered_.clear();
  return remembered_[key] = state;
}

Result<FileState> FileStates::examine(const fs::Inode& file, const std::string& name) {
  const std::unique_ptr<store::FileReader> bytes = TRY(history::open_bytes(store_, file));
  const formats::Judgement judged = TRY(store::judge(*bytes, name, conventions::share_count(name)));
  const bool known = !judged.format.empty();
  const bool by_name = conventions::vouches_for_tensors(name) && (known || !judged.is_text);
  // A pickle of plain lists can be a checkpoint too.
  const bool by_bytes = conventions::kind_of(name) == Kind::container &&
                        (judged.holds_tensors || judged.format == "pickle");
  const bool tensors = may_hold_tensors(file) && (file.has_tensors || by_name || by_bytes);
  const bool stub = tensors && !conventions::may_be_empty(name) &&
                    (file.size < kTooShort || file.data_bytes == 0);
  return FileState{tensors, known ? !judged.whole : stub};
}

}  // namespace ckptfs::checkpoints
