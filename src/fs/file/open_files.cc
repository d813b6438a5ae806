#include "open_files.h"

#include "ckptfs/base/log.h"
#include "ckptfs/base/thread_pool.h"

namespace ckptfs::fs {

OpenFiles::OpenFiles(const Services& services, InodeReferences& references)
    : services_(services),
      references_(references),
      logs_("logs", services.options.log_interval, [this](Progress&) { return commit_logs(); }) {
  registration_ = services.coordinator.register_pins([this](kv::PinSet& pins) {
    Lock lock(mutex_);
    for (const auto& [id, slot] : files_) pins.add(kv::Table::inode, id);
  });
}

Result<OpenFilePtr> OpenFiles::acquire(InodeId id) {
  references_.open(id);
  OpenFilePtr file;
  {
    Lock lock(mutex_);
    Slot& slot = files_[id];
    ++slot.users;
    if (!slot.file) slot.file = std::make_shared<OpenFile>(services_, id);
    file = slot.file;
  }
  Status loaded = services_.coordinator.check();
  if (loaded) loaded = file->load();
  if (!loaded) {
    release(file);
    return Failure(loaded.error());
  }
  return file;
}

void OpenFiles::release(const OpenFilePtr& file) {
  if (drop_user(file->id())) {
    Status closed = file->last_close();
    // A new opener may have written while the old announcement stood, so announce again.
    if (drop_closer(file) && closed) closed = file->announce_changes();
    if (!closed)
      log::warning("inode {} still counts as being written: {}", file->id().value,
                   closed.error().message);
  }
  references_.close(file->id());
}

// Returns whether this was the last user, who then counts as a closer.
bool OpenFiles::drop_user(InodeId id) {
  Lock lock(mutex_);
  Slot& slot = files_.at(id);
  CHECK(slot.users > 0);
  if (--slot.users > 0) return false;
  ++slot.closers;
  return true;
}

// Returns whether the file has been opened again.
bool OpenFiles::drop_closer(const OpenFilePtr& file) {
  Lock lock(mutex_);
  Slot& slot = files_.at(file->id());
  if (--slot.closers > 0 || slot.users > 0) return slot.users > 0;
  file->close();
  files_.erase(file->id());
  std::erase_if(due_, [&](const auto& due) { return due.first == file; });
  return false;
}

OpenFilePtr OpenFiles::find(InodeId id) const {
  Lock lock(mutex_);
  const auto slot = files_.find(id);
  return slot == files_.end() ? nullptr : slot->second.file;
}

std::vector<OpenFilePtr> OpenFiles::uncommitted() const {
  std::vector<OpenFilePtr> found;
  Lock lock(mutex_);
  for (const auto& [id, slot] : files_) {
    if (slot.file->is_uncommitted()) found.push_back(slot.file);
  }
  return found;
}

void OpenFiles::mark_due(const OpenFilePtr& file) {
  Lock lock(mutex_);
  for (auto& [due, marking] : due_) {
    if (due != file) continue;
    marking = ++markings_;
    return;
  }
  due_.emplace_back(file, ++markings_);
}

Status OpenFiles::clear_due(const OpenFilePtr& file) {
  {
    Lock lock(mutex_);
    std::erase_if(due_, [&](const auto& due) { return due.first == file; });
  }
  return file->set_truncation_due(false);
}

Status OpenFiles::commit_due() {
  std::vector<std::pair<OpenFilePtr, uint64_t>> due;
  {
    Lock lock(mutex_);
    due = due_;
  }
  for (const auto& marked : due) {
    TRY(marked.first->commit(OpenFile::Commit::truncation));
    // Dequeue only after the commit, so that another thread's change cannot overtake it.
    Lock lock(mutex_);
    std::erase(due_, marked);
  }
  return {};
}

Status OpenFiles::commit(const OpenFilePtr& file, OpenFile::Commit kind, bool before_sync) {
  TRY(commit_due());
  return file->commit(kind, before_sync);
}

Status OpenFiles::commit_logs() {
  const auto look = [&](OpenFile& file) -> Status {
    TRY(commit_due());
    TRY(file.keep_if_slow());
    if (TRY(file.commit_if_log())) logs_.wake();
    return {};
  };
  Status outcome;
  for (const OpenFilePtr& file : uncommitted()) {
    if (const Status done = look(*file); !done)
      outcome = fail(done.error().code, "cannot commit inode {}: {}", file->id().value,
                     done.error().message);
  }
  return outcome;
}

}  // namespace ckptfs::fs
