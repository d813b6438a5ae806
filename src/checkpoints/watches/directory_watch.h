#pragma once

#include "seen_files.h"
#include "starting_point.h"
#include "watch_queue.h"

namespace ckptfs::checkpoints {

// What watches are built on. Every member must outlive them.
struct WatchServices {
  Context context;
  history::Holds& holds;
  const Options& options;
};

// One waiter's watch: it queues what its scans find complete. Thread-safe.
class DirectoryWatch final : public Watch {
 public:
  struct Definition {
    uint64_t id = 0;
    fs::Caller caller;
    InodeId opened;
    history::Path path;  // From the root.
    bool uploaded = false;
    bool holds = false;
    std::string path_in_mount;
  };

  // Takes up what the last daemon has left under that id. `holds` are that daemon's.
  DirectoryWatch(const WatchServices& services, Definition definition,
                 const std::map<uint64_t, history::HoldPtr>& holds = {});
  ~DirectoryWatch() override;
  static std::vector<Definition> inherited(Handover& handover);

  // For a new watch: decides which of the checkpoints that are there count.
  Status begin(const WatchOptions& options, const Cancellation& cancellation);

  uint64_t id() const override { return definition_.id; }
  uid_t owner() const { return definition_.caller.uid; }
  Result<News> poll(uint64_t done) override;

  // Scans if it is time to. Returns how long until it is again.
  std::chrono::milliseconds update_if_due(const Cancellation& cancellation);
  void update(std::span<const InodeId> losing);
  // The entry at `target`, from the root, is about to be changed. `ended` is the name of a
  // checkpoint there that this change shows to be complete, or empty.
  void update_before_change(const history::Path& target, InodeId directory,
                            const std::string& ended);

  // Drops the oldest queued checkpoints that no longer live, and returns about how much they held.
  uint64_t give_way(uint64_t bytes);

 private:
  struct Scan;

  Status run(Scan scan, const std::function<Status(const Scanner::Visit&)>& scanning);
  void report(const Status& outcome);
  Result<bool> consider(const Scan& scan, const Sighting& sighting) REQUIRES(mutex_);
  Result<bool> keep_up(const Scan& scan, const Sighting& sighting, WatchQueue::Position queued)
      REQUIRES(mutex_);
  void stop_keeping_up(WatchQueue::Position queued) REQUIRES(mutex_);
  void withdraw(WatchQueue::Position queued) REQUIRES(mutex_);
  Result<bool> counts(const Scan& scan, const Sighting& sighting) REQUIRES(mutex_);
  Result<Queued> prepare(const Scan& scan, const Sighting& sighting);
  bool is_uploaded(Queued& queued) const;
  void note(std::string text) REQUIRES(mutex_);
  std::string key(char part) const;

  const WatchServices services_;
  const Definition definition_;
  Scanner scanner_;
  Deadline next_scan_;  // This and the next belong to update_if_due().
  Deadline next_full_scan_;

  Mutex mutex_;
  SeenFiles seen_ GUARDED_BY(mutex_);
  WatchQueue queue_ GUARDED_BY(mutex_);
  Step step_to_come_ GUARDED_BY(mutex_);
  uint64_t scans_ GUARDED_BY(mutex_) = 0;
  std::vector<std::string> notes_ GUARDED_BY(mutex_);
  uint64_t lost_notes_ GUARDED_BY(mutex_) = 0;
  std::string last_note_ GUARDED_BY(mutex_);
  Status failure_ GUARDED_BY(mutex_);  // Ends the watch, once its queue is empty.
};

}  // namespace ckptfs::checkpoints
