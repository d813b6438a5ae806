#pragma once

#include "ckptfs/fs/records.h"

namespace ckptfs::fs {

// Whoever knows which files make a checkpoint. The filesystem tells it what processes do, and asks
// it what their files mean. This base class knows of none. Thread-safe.
class SaveWatcher {
 public:
  virtual ~SaveWatcher() = default;

  // Of a thread that is waiting for its request. None if it cannot be seen.
  virtual WriterId writer_of(pid_t /*thread*/) { return {}; }

  // Whether a file of this name says which checkpoint is the latest.
  virtual bool is_pointer(std::string_view /*name*/) { return false; }

  // Whether a file of this name is written whole, however slowly, and so is no log.
  virtual bool is_document(std::string_view /*name*/) { return false; }
  // N for a file that is one of N writers' shares of a larger one, or else 0.
  virtual uint64_t share_count(std::string_view /*name*/) { return 0; }

  // In the transaction that makes the inode or commits its bytes.
  virtual Status written(kv::Transaction& /*transaction*/, const Inode& /*inode*/) { return {}; }

  // In the transaction that has moved the inode away from `from`.
  virtual Status renamed(kv::Transaction& /*transaction*/, const Place& /*from*/, InodeId /*id*/) {
    return {};
  }

  // The next four are called with no lock held, and before anything changes. This one returns
  // whether the file's old bytes would make a mix of two saves if they alone were put back.
  virtual bool before_overwrite(WriterId /*writer*/, InodeId /*id*/) { return false; }
  virtual void before_removal(const Caller& /*caller*/, const Place& /*place*/) {}
  virtual void before_rename(const Caller& /*caller*/, const Place& /*from*/, const Place& /*to*/) {
  }
  // Returns once the failed saves of writers that have ended are undone, and whether that may just
  // have replaced a file.
  virtual bool before_opening() { return false; }

  // A signal is ending the process, which has a changed file open.
  virtual void killed(pid_t /*process*/) {}
  virtual void was_put_back(InodeId /*id*/) {}
};

}  // namespace ckptfs::fs
