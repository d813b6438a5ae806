#pragma once

#include <deque>
#include <map>
#include <unordered_map>

#include "ckptfs/base/handover.h"
#include "ckptfs/base/mutex.h"
#include "ckptfs/fs/processes.h"
#include "ckptfs/fs/records.h"
#include "ckptfs/kv/coordinator.h"

namespace ckptfs::checkpoints {

using fs::is_process;
using fs::kFileTool;
using fs::WriterId;

// A writer's exit cuts a save short only if it comes this soon after the last write.
constexpr double kSoonSeconds = 120;

// A process that has written a part of a checkpoint. docs/internals/format.md gives the bytes.
struct Writer {
  enum class End : uint8_t {
    none,
    success,
    failure,
    unknown,
    download,  // Exited in mid-download, which another attempt may resume.
  };

  End end = End::unknown;
  Timestamp started;
  Timestamp last_seen;  // When it exited, or else was last known to be running.

  // The remaining fields matter only until the exit has been handled.
  uint64_t member = 0;  // Its mount, in a shared store.
  uint32_t process = 0;
  uint64_t fingerprint = 0;
  std::vector<InodeId> directories;  // The last few that it changed.

  bool lives() const { return end == End::none; }
};

std::string encode_writer(const Writer& writer);
Result<Writer> decode_writer(std::string_view value);

// Watches the processes that write, and keeps their records. Thread-safe.
class Writers {
 public:
  static constexpr size_t kMaxProcesses = 512;  // Further processes are not watched.
  static constexpr size_t kMaxDirectories = 8;

  using Failures = std::map<WriterId, Writer>;

  struct Orphans {
    Failures failures;
    Status all_read;  // An error if some writer was skipped; a later call retries it.
  };

  Writers(kv::Engine& engine, kv::Coordinator& coordinator, fs::Processes& processes,
          Handover& handover, std::function<double(Timestamp)> seconds_since);

  WriterId of_thread(pid_t thread);
  void killed(pid_t process);

  // See Checkpoints::write_as().
  Status stand_in(bool for_a_job);
  void end_stand_in(bool succeeded);

  // If the last tensors that a writer wrote were a download, its exit implies no failed save.
  void set_downloading(WriterId id, bool downloading);

  // The writer has changed a checkpoint in that directory. The first call makes its record.
  Status note(kv::Transaction& transaction, WriterId id, InodeId directory);

  // A writer whose mount is gone counts as failed. A writer with no record has End::unknown.
  Result<Writer> find(WriterId id);

  // The writer while it lives, or the living process that forked it to save. Otherwise none.
  Result<WriterId> living_job_of(WriterId id);

  // For how long after that time all that writers did is known.
  double seconds_since(Timestamp time) const { return seconds_since_(time); }

  // Becomes readable when a recorded writer exits, until record_ends() is called.
  int descriptor() const { return ends_.get(); }

  // Only one thread may call the rest. A failure is reported again at each mount, until dismissed.
  Result<Failures> record_ends();
  // Adopts the writers of mounts that are gone, and watches those still running on this machine.
  Result<Orphans> take_over_orphans();
  Status dismiss(WriterId id);

  // Updates last_seen. Call periodically, so that a crash long after a save is not blamed for it.
  Status record_survivors();

  // Records running writers as End::unknown, so that the next mount does not count them as failed.
  Status stop_watching();

 private:
  struct Watched {
    fs::Process process;
    WriterId id;
    Writer writer;
    bool recorded = false;
    bool killed = false;
    bool downloading = false;
    Timestamp last_change;
  };
  using WatchedPtr = std::shared_ptr<Watched>;

  WriterId id_of(const fs::Process& process) const;
  WatchedPtr watch(fs::Process process, WriterId id) REQUIRES(mutex_);
  void note_fork(WriterId id, fs::Process parent) REQUIRES(mutex_);
  void start_recording(Watched& watched) REQUIRES(mutex_);
  Result<bool> has_lost_its_mount(const Writer& writer);
  Status save(const std::map<WriterId, Writer>& writers);

  kv::Engine& engine_;
  kv::Coordinator& coordinator_;
  fs::Processes& processes_;
  const std::function<double(Timestamp)> seconds_since_;
  const bool is_successor_;
  const uint64_t salt_;
  const Descriptor ends_;

  Mutex mutex_;
  std::unordered_map<WriterId, WatchedPtr> by_id_ GUARDED_BY(mutex_);
  std::unordered_map<pid_t, WatchedPtr> by_process_ GUARDED_BY(mutex_);
  std::deque<std::pair<WriterId, WriterId>> forks_
      GUARDED_BY(mutex_);  // The newest, with their parents.
  std::map<WriterId, fs::Process> parents_ GUARDED_BY(mutex_);
};

}  // namespace ckptfs::checkpoints
