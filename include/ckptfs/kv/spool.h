#pragma once

#include <atomic>
#include <map>

#include "ckptfs/base/background_task.h"
#include "ckptfs/base/disk.h"
#include "ckptfs/base/health.h"

namespace ckptfs::kv {

// Files that hold what is acknowledged and not yet durable. They are never synced, so they outlive
// the process, but maybe not a power cut: all that is read back is checked. A file is removed once
// nothing holds it. Thread-safe; must outlive its holds.
class Spool {
 public:
  struct SpoolFile;
  using Hold = std::shared_ptr<SpoolFile>;
  enum class Kind : uint8_t { transaction = 1, content = 2 };
  struct Record {
    std::string bytes;
    Hold hold;
  };
  struct Place {
    uint64_t file = 0;
    uint64_t offset = 0;
    uint32_t size = 0;
    uint64_t hash = 0;
  };
  struct Piece {
    Place place;
    Hold hold;
  };
  static constexpr size_t kMaxRecordSize = 64 * kMiB;

  Spool(Disk& disk, std::string directory, const Health& health);
  ~Spool();

  // Recovery, on one thread: load() finds what the last process left, and the next two read it.
  Status load();
  std::vector<Record> take_records(Kind kind);  // The oldest first.
  // `into` has the piece's size. Errc::corrupt if the piece is lost.
  Result<Hold> read(const Place& place, MutableBytes into);
  // Removes the files that nothing holds. Until then, none is removed.
  void end_recovery();
  // Until then, writing fails.
  void start();

  bool is_started() const { return started_; }
  Result<Hold> append(Kind kind, std::string_view record);
  Result<Piece> put(Bytes bytes);
  // Fails if a piece that put() gave this hold for has been lost since, as to a quota on NFS.
  static Status flush(const Hold& hold);
  // Stops adding to the present files, so that each goes with its last hold.
  void retire_files();
  uint64_t bytes() const { return bytes_; }

 private:
  Result<Hold> create(std::string_view suffix);
  Result<uint64_t> write(SpoolFile& file, Bytes bytes);

  Disk& disk_;
  const std::string directory_;
  const Health& health_;
  std::atomic<bool> started_ = false;
  std::atomic<bool> recovered_ = false;
  std::atomic<uint64_t> bytes_ = 0;
  std::atomic<uint64_t> last_number_ = 0;

  std::map<uint64_t, Hold> found_;
  std::map<Kind, std::vector<Record>> found_records_;

  Mutex journal_mutex_;
  Hold journal_ GUARDED_BY(journal_mutex_);
  Mutex mutex_;
  // The data files with room that no thread is writing. Writes to one file would take turns.
  std::vector<Hold> idle_ GUARDED_BY(mutex_);
  BackgroundTask retirement_;
};

}  // namespace ckptfs::kv
