#pragma once

#include "ckptfs/base/log.h"
#include "ckptfs/checkpoints/checkpoints.h"
#include "ckptfs/history/ancestry.h"

namespace ckptfs::checkpoints {

// Tells the log, and `status`, what the daemon has done by itself. Thread-safe.
class ActLog {
 public:
  explicit ActLog(kv::Reader& reader) : reader_(reader) {}

  void add(InodeId directory, std::string_view action, std::string_view path, std::string reason) {
    const auto where = history::Ancestry(reader_).path(fs::kRoot, directory).value_or(std::nullopt);
    Act act{wall_time(), fs::load_inode(reader_, directory).value_or(fs::Inode()).uid,
            std::string(action),
            "/" + history::join_path(history::path_text(where.value_or(history::Path())), path),
            std::move(reason)};
    log::info("auto-heal {} {}: {}", act.action, act.path, act.reason);
    Lock lock(mutex_);
    ++acts_.count;
    if (acts_.newest.size() == Acts::kMaxKept) acts_.newest.erase(acts_.newest.begin());
    acts_.newest.push_back(std::move(act));
  }

  Acts acts() const {
    Lock lock(mutex_);
    return acts_;
  }

 private:
  kv::Reader& reader_;
  mutable Mutex mutex_;
  Acts acts_ GUARDED_BY(mutex_);
};

}  // namespace ckptfs::checkpoints
