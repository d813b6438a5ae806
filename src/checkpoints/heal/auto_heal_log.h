#pragma once

#include "ckptfs/base/log.h"
#include "ckptfs/checkpoints/checkpoints.h"
#include "ckptfs/history/ancestry.h"

namespace ckptfs::checkpoints {

// Reports auto-heal's actions in the log and to `status`. Thread-safe.
class AutoHealLog {
 public:
  explicit AutoHealLog(kv::Reader& reader) : reader_(reader) {}

  void add(InodeId directory, std::string_view action, std::string_view path, std::string reason) {
    const auto where = history::Ancestry(reader_).path(fs::kRoot, directory).value_or(std::nullopt);
    AutoHealEvent event{
        wall_time(), fs::load_inode(reader_, directory).value_or(fs::Inode()).uid,
        std::string(action),
        "/" + history::join_path(history::path_text(where.value_or(history::Path())), path),
        std::move(reason)};
    log::info("auto-heal {} {}: {}", event.action, event.path, event.reason);
    Lock lock(mutex_);
    ++events_.count;
    if (events_.newest.size() == AutoHealEvents::kMaxKept)
      events_.newest.erase(events_.newest.begin());
    events_.newest.push_back(std::move(event));
  }

  AutoHealEvents events() const {
    Lock lock(mutex_);
    return events_;
  }

 private:
  kv::Reader& reader_;
  mutable Mutex mutex_;
  AutoHealEvents events_ GUARDED_BY(mutex_);
};

}  // namespace ckptfs::checkpoints
