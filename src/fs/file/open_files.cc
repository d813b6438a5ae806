#include "open_files.h"

#include "ckptfs/base/log.h"
#include "ckptfs/base/thread_pool.h"

namespace ckptfs::fs {

OpenFiles::OpenFiles(const Services& services, InodeReferences& references)
    : services_(services),
      references_(references),
      log_alarm_(services.options.log_interval),
      log_thread_(start_thread("ckptfs-logs", [this] {
        while (log_alarm_.wait()) commit_logs();
      })) {
  if (services.peers == nullptr) return;
  registration_ = services.peers->enrol([this](kv::PinSet& holds) {
    Lock lock(mutex_);
    for (const auto& [id, entry] : files_) holds.add(kv::Table::inode, id);
  });
}

OpenFiles::~OpenFiles() {
  log_alarm_.stop();
  log_thread_.join();
}

Result<OpenFilePtr> OpenFiles::acquire(InodeId id) {
  references_.hold(id);
  OpenFilePtr file;
  {
    Lock lock(mutex_);
    Slot& entry = files_[id];
    if (entry.users++ == 0) entry.file = std::make_shared<OpenFile>(services_, id);
    file = entry.file;
  }
  Status loaded = services_.peers != nullptr ? services_.peers->check() : Status();
  if (loaded) loaded = file->load();
  if (!loaded) {
    release(file);
    return Failure(loaded.error());
  }
  return file;
}

void OpenFiles::release(const OpenFilePtr& file) {
  if (services_.peers != nullptr && is_last_user(file)) {
    if (const Status withdrawn = file->withdraw_announcement(); !withdrawn) {
      log::warning("inode {} still counts as being written: {}", file->id().value,
                   withdrawn.error().message);
    }
  }
  {
    Lock lock(mutex_);
    const auto entry = files_.find(file->id());
    if (--entry->second.users == 0) {
      files_.erase(entry);
      std::erase_if(due_, [&](const auto& due) { return due.first == file; });
    }
  }
  references_.let_go(file->id());
}

bool OpenFiles::is_last_user(const OpenFilePtr& file) const {
  Lock lock(mutex_);
  return files_.at(file->id()).users == 1;
}

OpenFilePtr OpenFiles::find(InodeId id) const {
  Lock lock(mutex_);
  const auto entry = files_.find(id);
  return entry == files_.end() ? nullptr : entry->second.file;
}

std::vector<OpenFilePtr> OpenFiles::uncommitted() const {
  std::vector<OpenFilePtr> found;
  Lock lock(mutex_);
  for (const auto& [id, entry] : files_) {
    if (entry.file->is_uncommitted()) found.push_back(entry.file);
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

void OpenFiles::clear_due(const OpenFilePtr& file) {
  Lock lock(mutex_);
  std::erase_if(due_, [&](const auto& due) { return due.first == file; });
}

Status OpenFiles::commit_due() {
  std::vector<std::pair<OpenFilePtr, uint64_t>> due;
  {
    Lock lock(mutex_);
    due = due_;
  }
  for (const auto& marked : due) {
    TRY(marked.first->commit(OpenFile::Commit::truncation));
    // Only now, so that another thread's change cannot slip in before the commit.
    Lock lock(mutex_);
    std::erase(due_, marked);
  }
  return {};
}

Status OpenFiles::commit(const OpenFilePtr& file, OpenFile::Commit kind) {
  TRY(commit_due());
  return file->commit(kind);
}

void OpenFiles::commit_logs() {
  const auto look = [&](OpenFile& file) -> Status {
    TRY(commit_due());
    if (TRY(file.commit_if_log())) log_alarm_.arm();
    return {};
  };
  for (const OpenFilePtr& file : uncommitted()) {
    if (const Status status = look(*file); !status) {
      log::warning("cannot commit inode {}: {}", file->id().value, status.error().message);
    }
  }
}

}  // namespace ckptfs::fs
