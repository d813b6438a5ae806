#pragma once

#include "ckptfs/fs/records.h"

namespace ckptfs::fs {

// The interface to the module that knows which files form a checkpoint. The filesystem reports what
// processes do, and asks what files mean. This base class knows no checkpoints. Thread-safe.
class SaveWatcher {
 public:
  virtual ~SaveWatcher() = default;

  // `thread` must be blocked in its request. Zero if its process cannot be seen.
  virtual WriterId writer_of(pid_t /*thread*/) { return {}; }

  // Whether a file of this name says which checkpoint is the latest.
  virtual bool is_pointer(std::string_view /*name*/) { return false; }

  // Whether a file of this name is written whole, however slowly, and so is never a log.
  virtual bool is_document(std::string_view /*name*/) { return false; }
  virtual bool is_log(std::string_view /*name*/) { return false; }
  // N if the file is one of N writers' shards of a larger file, or else 0.
  virtual uint64_t share_count(std::string_view /*name*/) { return 0; }

  // In the transaction that makes the inode or commits its bytes.
  virtual Status written(kv::Transaction& /*transaction*/, const Inode& /*inode*/) { return {}; }

  // In the transaction that has moved the inode away from `from`.
  virtual Status renamed(kv::Transaction& /*transaction*/, const Place& /*from*/, InodeId /*id*/) {
    return {};
  }

  // The next five are called with no lock held, before anything changes. before_overwrite() returns
  // whether putting back this file's old bytes alone would mix two saves.
  virtual bool before_overwrite(WriterId /*writer*/, InodeId /*id*/) { return false; }
  virtual void before_creation(WriterId /*writer*/, const Place& /*place*/) {}
  virtual void before_removal(const Caller& /*caller*/, const Place& /*place*/) {}
  virtual void before_rename(const Caller& /*caller*/, const Place& /*from*/, const Place& /*to*/) {
  }
  // Waits until the failed saves of ended writers are undone. Returns whether that may just have
  // replaced a file.
  virtual bool before_opening() { return false; }

  // A signal is ending the process, which has a changed file open.
  virtual void killed(pid_t /*process*/) {}
  virtual void was_put_back(InodeId /*id*/) {}
};

}  // namespace ckptfs::fs
