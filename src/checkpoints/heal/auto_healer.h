#pragma once

#include <thread>

#include "auto_heal_log.h"
#include "checkpoints/saves/save_recorder.h"
#include "ckptfs/base/cancellation.h"

namespace ckptfs::checkpoints {

// A thread that records how writers exit, and heals what a failed job left behind once all of the
// job's processes are gone. Thread-safe.
class AutoHealer {
 public:
  // Bounds wait(), so that a server that is down cannot block an open forever.
  static constexpr std::chrono::seconds kLongestWait{5};

  AutoHealer(const Context& context, kv::Coordinator& coordinator, SaveRecorder& recorder,
             AutoHealLog& log, bool heals);
  ~AutoHealer();

  // Waits until all exits so far have been handled. Returns whether healing may have replaced a
  // file since the caller looked it up.
  bool wait();

 private:
  // A directory in which writers have failed.
  struct Watch {
    std::set<WriterId> failed;
    std::set<WriterId> awaited;
    Deadline retry_at;
    std::chrono::milliseconds retry_after{250};
  };

  void run();
  Status pass();
  // A step that fails for one writer or directory goes on, and leaves that one for a later pass.
  Status take_failures();
  Status place_failures();
  void heal_watched();
  Status dismiss_finished();
  Status place(WriterId id, Writer& writer, std::map<InodeId, InodeId>& runs);
  bool is_due(const Watch& watch);
  // Returns whether nothing is left to wait for.
  Result<bool> heal(InodeId directory, Watch& watch);
  std::chrono::milliseconds time_to_sleep() const;
  void set_busy(bool busy);

  const Context context_;
  kv::Coordinator& coordinator_;
  SaveRecorder& recorder_;
  AutoHealLog& log_;
  const bool heals_;
  Cancellation stopping_;
  const Descriptor stop_;  // Readable once it is stopping.

  // Used only by the thread.
  std::map<InodeId, Watch> watches_;
  Writers::Failures unplaced_;     // Failed writers not yet added to all their watches.
  std::set<WriterId> to_dismiss_;  // Each is dismissed once no watch refers to it.
  std::optional<uint64_t> departures_seen_;

  Mutex mutex_;
  Condition idle_;
  bool busy_ GUARDED_BY(mutex_) = true;
  Deadline healed_at_ GUARDED_BY(mutex_);
  std::thread thread_;
};

}  // namespace ckptfs::checkpoints
