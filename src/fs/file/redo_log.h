#pragma once

#include "fs/services.h"

namespace ckptfs::fs {

// An open file's uncommitted changes, for the next daemon: a content to start from, and the writes
// to repeat on it. A file that is written fast leaves a gap, and is lost with the daemon until its
// next commit or restart point. Passes all it hears on to the hook. Thread-safe.
class RedoLog final : public store::WriteObserver {
 public:
  // How much is logged after a seal. A save is soon past the first, and costs nothing more.
  static constexpr uint64_t kLimit = 256 * kKiB;
  static constexpr uint64_t kLimitForLogs = 16 * kMiB;

  // A state of the file, and the changes that came after it.
  struct Base {
    ContentId content;
    uint64_t change_count = 0;
    bool has_gap = false;
  };
  struct Record {
    ContentId committed;
    Base start;
    std::string hook;            // As of `start`, if that is not the committed content.
    std::optional<Base> commit;  // One that may or may not have got through.
  };

  RedoLog(const Services& services, InodeId id, FileHook& hook)
      : services_(services), id_(id), hook_(hook) {}
  ~RedoLog() override;

  Status before_write(uint64_t from, uint64_t to, bool appends) override {
    return hook_.before_write(from, to, appends);
  }
  void before_resize(uint64_t old_size, uint64_t size) override {
    hook_.before_resize(old_size, size);
  }
  void before_seal(uint64_t size) override;
  void wrote(std::optional<uint64_t> offset, Bytes bytes) override;
  void resized(uint64_t size) override;
  void rearranged() override;

  // The rest is called one at a time. After start_over(), the file holds just what is committed.
  void start_over(const store::ContentPtr& committed);
  void start_over_unless_changed(const store::ContentPtr& committed);
  // These three are about the content of the last seal. The last two need it to be kept or durable.
  void before_commit(const store::ContentPtr& sealed);
  void after_commit(const store::ContentPtr& sealed);
  void after_restart_point(store::ContentPtr committed, store::ContentPtr sealed);
  // The file's last handle is gone.
  void close();

  void expect_a_log();
  bool has_gap() const;
  uint64_t logged_bytes() const;
  uint64_t change_count() const;

  // What the last daemon left, if anything. resume() repeats the changes after `record.start`,
  // which `bytes` must hold.
  Result<std::optional<Record>> inherited() const;
  void forget_inherited();
  Status resume(const Record& record, store::ContentPtr committed, store::ContentPtr start,
                uint64_t change_count, store::FileWriter& bytes);

 private:
  bool admit(uint64_t size) REQUIRES(mutex_);
  void leave_gap() REQUIRES(mutex_);
  void start_at_seal(store::ContentPtr committed, store::ContentPtr sealed) REQUIRES(mutex_);
  void drop_changes(uint64_t last, uint64_t bytes) REQUIRES(mutex_);
  void save() REQUIRES(mutex_);
  std::string key_of_change(uint64_t number) const;

  const Services services_;
  const InodeId id_;
  FileHook& hook_;

  mutable Mutex mutex_;
  Record record_ GUARDED_BY(mutex_);
  bool is_saved_ GUARDED_BY(mutex_) = false;
  bool is_off_ GUARDED_BY(mutex_) = !services_.handover().is_kept();
  std::array<store::ContentPtr, 2> pins_
      GUARDED_BY(mutex_);  // The committed content and the start.
  Base sealed_ GUARDED_BY(mutex_);
  std::string sealed_hook_ GUARDED_BY(mutex_);
  uint64_t count_ GUARDED_BY(mutex_) = 0;
  uint64_t bytes_ GUARDED_BY(mutex_) = 0;
  uint64_t bytes_since_seal_ GUARDED_BY(mutex_) = 0;
  uint64_t limit_ GUARDED_BY(mutex_) = kLimit;
};

}  // namespace ckptfs::fs
