#include "file_states.h"

#include "ckptfs/layout/judge.h"
#include "ckptfs/layout/names.h"

namespace ckptfs::history {
namespace {

// Shorter than the header of any format.
constexpr uint64_t kTooShort = 64;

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
  const auto read = [&](uint64_t offset, size_t length) -> Result<std::string> {
    return joined(TRY(bytes->read(offset, length)));
  };
  const uint64_t writers = layout::writer_count(name).value_or(0);
  const layout::Judgement found =
      TRY(layout::judge({name, file.size, file.data_bytes, writers, read}));
  const bool torn = !found.format.empty() && !found.whole;
  if (found.format.starts_with("torch") || found.format == "safetensors") {
    return FileState{true, torn};
  }
  if (name.ends_with(".json") || name.ends_with(".index")) return FileState{.broken = torn};
  if (name.ends_with(".distcp") || writers > 0) return FileState{.holds_tensors = true};
  if (!name_alone_suffices(name) || found.is_text) return FileState();
  const bool cut_short =
      !layout::tensorflow_prefix(name) && (file.size < kTooShort || file.data_bytes == 0);
  return FileState{true, found.format.empty() ? cut_short : torn};
}

}  // namespace ckptfs::history
