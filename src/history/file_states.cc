#include "file_states.h"

#include "ckptfs/layout/endings.h"
#include "ckptfs/layout/names.h"

namespace ckptfs::history {
namespace {

// Shorter than the header of any format.
constexpr uint64_t kTooShort = 64;

Result<bool> json_is_whole(store::Draft& bytes) {
  layout::JsonBalance balance;
  for (uint64_t offset = 0; offset < bytes.size(); offset += kMiB) {
    for (const SharedBytes& part : TRY(bytes.read(offset, kMiB))) balance.feed(part.bytes);
  }
  return balance.is_whole();
}

// Data sets have these extensions too.
bool name_alone_suffices(const std::string& name) {
  if (name.ends_with(".bin")) return name.find("model") != std::string::npos;
  return !name.ends_with(".h5") || layout::is_step_name(name) ||
         name.find("weights") != std::string::npos || name.find("model") != std::string::npos;
}

}  // namespace

Result<std::shared_ptr<store::Draft>> open_bytes(store::Store& store, const fs::Inode& file) {
  return store.draft(TRY(store.content(file.content)));
}

Result<FileState> FileStates::of(const fs::Inode& file) {
  if (!file.is_file()) return FileState();
  if (file.known_whole && may_hold_tensors(file)) return FileState{.holds_tensors = true};
  const std::string name = layout::final_of(file.place.name);
  const bool json = name.ends_with(".json");
  if (!json && !may_hold_tensors(file) && !name.ends_with(".index")) return FileState();
  // A rank with nothing to save leaves an empty shard.
  if (file.size == 0)
    return FileState{.broken = json || (name_alone_suffices(name) && !name.ends_with(".distcp"))};

  const std::string key = WireWriter().varint(file.content.value).raw(name).take();
  {
    Lock lock(mutex_);
    if (const auto found = remembered_.find(key); found != remembered_.end()) return found->second;
  }
  Result<FileState> state = examine(file, name);
  // Damage is for `check` to report. It must not make the checkpoints beside it unusable.
  if (state.is(Errc::corrupt)) return FileState{.holds_tensors = !json, .broken = true};
  TRY(state);
  Lock lock(mutex_);
  if (remembered_.size() >= kMaxRemembered) remembered_.clear();
  return remembered_[key] = *state;
}

Result<FileState> FileStates::examine(const fs::Inode& file, const std::string& name) {
  const std::shared_ptr<store::Draft> bytes = TRY(open_bytes(store_, file));
  if (name.ends_with(".json")) {
    return FileState{.broken = file.size <= kMaxJsonSize && !TRY(json_is_whole(*bytes))};
  }
  // These are runs of zips; their closing file speaks for them.
  if (name.ends_with(".distcp")) return FileState{.holds_tensors = true};
  // Headers may lie all through a file, so they are read only if they can say whether it is whole.
  const std::string start = joined(TRY(bytes->read(0, layout::Scanner::kProbeSize)));
  layout::Scanner scanner;
  scanner.feed(bytes_of(start));
  if (!scanner.is_unjudged()) scanner = TRY(scan(*bytes));
  if (const std::optional<uint64_t> writers = layout::writer_count(name)) {
    // With an unpatched torch, each writer has the whole file.
    if (const std::optional<bool> whole = scanner.whole_share(file.size, *writers))
      return FileState{true, !*whole && !scanner.whole(file.size)};
    if (scanner.format().empty()) return FileState{.holds_tensors = true};
  }
  if (!scanner.format().empty()) {
    const bool unwritten = scanner.format() == "safetensors" && file.data_bytes < file.size;
    return FileState{true, unwritten || !scanner.whole(file.size)};
  }
  const std::string head = start.substr(0, layout::kEndSample);
  const uint64_t tail_offset = file.size - std::min<uint64_t>(file.size, layout::kEndSample);
  const std::string tail = joined(TRY(bytes->read(tail_offset, layout::kEndSample)));
  if (!name_alone_suffices(name) || layout::looks_like_text(bytes_of(head))) return FileState();
  const auto whole = layout::ends_properly(name, bytes_of(head), bytes_of(tail), file.size);
  const bool cut_short =
      !layout::tensorflow_prefix(name) && (file.size < kTooShort || file.data_bytes == 0);
  return FileState{!name.ends_with(".index"), whole ? !*whole : cut_short};
}

}  // namespace ckptfs::history
