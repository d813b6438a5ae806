#pragma once

#include <map>
#include <unordered_map>

#include "ckptfs/base/mutex.h"
#include "ckptfs/fs/processes.h"
#include "ckptfs/fs/records.h"
#include "ckptfs/kv/coordinator.h"

namespace ckptfs::checkpoints {

using fs::WriterId;

// A save is cut short only by an end that comes this soon after its last write.
constexpr double kSoonSeconds = 120;

// Stands for cp, rsync, curl and the like. How one of those ended says nothing about a save.
constexpr WriterId kFileTool{1};
inline bool is_process(WriterId id) { return id.value > kFileTool.value; }

// A process that has written a part of a checkpoint. docs/internals/format.md gives the bytes.
struct Writer {
  enum class End : uint8_t {
    none,
    success,
    failure,
    unknown,
    download,  // Whatever its status: another attempt may go on with it.
  };

  End end = End::unknown;
  Timestamp started;
  Timestamp last_seen;  // Its end, or else a time at which it still lived.

  // These matter only until its end has been dealt with.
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
  static constexpr size_t kMaxProcesses = 512;  // Further ones count as unseen.
  static constexpr size_t kMaxDirectories = 8;

  using Failures = std::map<WriterId, Writer>;

  struct Orphans {
    Failures failures;
    Status all_read;  // Or else why some writer was passed over, for a later call to take.
  };

  Writers(kv::Engine& engine, kv::Coordinator& coordinator, fs::Processes& processes);

  WriterId of_thread(pid_t thread);
  void killed(pid_t process);

  // Whether the last tensors that it wrote were a download's. If so its end says nothing of a save.
  void set_downloading(WriterId id, bool downloading);

  // The writer has changed a checkpoint in that directory. The first call makes its record.
  Status note(kv::Transaction& transaction, WriterId id, InodeId directory);

  // One that went with its mount has failed. One with no record has an unknown end.
  Result<Writer> find(WriterId id);

  // Readable while a writer with a record has ended, until record_ends().
  int descriptor() const { return ends_.get(); }

  // The rest is for one thread. A failure is given again at each mount, until it is dismissed.
  Result<Failures> record_ends();
  // Of mounts that are gone. Those that live on this machine are watched again.
  Result<Orphans> take_over_orphans();
  Status dismiss(WriterId id);

  // Call it now and then, so that a crash long after a save is not taken to have cut it short.
  Status record_survivors();

  // From now on their ends cannot be seen, which is no failure.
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

  WatchedPtr watch(fs::Process process, WriterId id) REQUIRES(mutex_);
  void start_recording(Watched& watched) REQUIRES(mutex_);
  Result<bool> has_lost_its_mount(const Writer& writer);
  Status save(const std::map<WriterId, Writer>& writers);

  kv::Engine& engine_;
  kv::Coordinator& coordinator_;
  fs::Processes& processes_;
  const Descriptor ends_;

  Mutex mutex_;
  std::unordered_map<WriterId, WatchedPtr> by_id_ GUARDED_BY(mutex_);
  std::unordered_map<pid_t, WatchedPtr> by_process_ GUARDED_BY(mutex_);
};

}  // namespace ckptfs::checkpoints
