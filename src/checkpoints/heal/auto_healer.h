#pragma once

#include <thread>

#include "auto_heal_log.h"
#include "checkpoints/saves/save_recorder.h"
#include "ckptfs/base/cancellation.h"

namespace ckptfs::checkpoints {

// The thread that sees writers end. It records how, and then heals what a failed job has left once
// all of that job is gone. Thread-safe.
class AutoHealer {
 public:
  // So that nothing hangs for good behind a server that is down.
  static constexpr std::chrono::seconds kLongestWait{5};

  AutoHealer(const Context& context, kv::Coordinator& coordinator, SaveRecorder& recorder,
             AutoHealLog& log, bool heals);
  ~AutoHealer();

  // Until all ends so far have been dealt with. Returns whether a file may have been replaced since
  // the caller looked it up.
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
  // Each step goes on past a writer or a directory that it fails at, and keeps that for later.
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

  // The thread's own.
  std::map<InodeId, Watch> watches_;
  Writers::Failures unplaced_;     // Not yet given to all their watches.
  std::set<WriterId> to_dismiss_;  // Once no watch has them.
  std::optional<uint64_t> departures_seen_;

  Mutex mutex_;
  Condition idle_;
  bool busy_ GUARDED_BY(mutex_) = true;
  Deadline healed_at_ GUARDED_BY(mutex_);
  std::thread thread_;
};

}  // namespace ckptfs::checkpoints
