#pragma once

#include "ckptfs/base/cancellation.h"
#include "frames.h"

namespace ckptfs::kv {

// A database's state after one of its commits.
struct Position {
  uint64_t commit = 0;  // 0 only for an empty database.
  uint64_t link = 0;    // That commit's hash, which tells two histories apart.

  auto operator<=>(const Position&) const = default;
};

// How far a reading of the log got.
struct LogEnd {
  Position reached;
  bool has_gap = false;                 // There are later commits, which cannot be reached.
  bool is_behind = false;               // The log lacks the commit at which the reading began.
  std::optional<Timestamp> first_time;  // Of what was visited.
  std::optional<Timestamp> last_time;
};

// The second copy of a database, in a folder: a base, which has all records as of one commit, and
// a log of every commit since. append() and end_file() are for one thread, the rest for another.
class Backup {
 public:
  using Visit = std::function<Status(const Frame&)>;
  struct Sizes {
    uint64_t base = 0;
    uint64_t log = 0;  // Each file counts as 64 KiB at least, which bounds their number.
  };

  Backup(Disk& disk, std::string directory) : disk_(disk), directory_(std::move(directory)) {}

  Result<bool> exists() const;
  Result<Sizes> sizes() const;

  // Durable on return. `last` is the position before the commit. After a failure, call it again.
  Result<Position> append(Position last, const Writes& writes);
  void end_file() { file_.reset(); }
  uint64_t appended_bytes() const { return appended_bytes_; }

  // Visits the commits after `from`, in order, up to the first that is missing.
  Result<LogEnd> replay(Position from, const Visit& visit) const;
  // Visits the base's records, and then the commits. Errc::corrupt if there is no sound base.
  Result<LogEnd> restore(const Visit& visit) const;
  // For what a killed process wrote, and had yet to sync.
  Status sync() const;

  // Replaces the base, and removes the log before it. Call end_file() at that position first.
  Status write_base(Position position, Reader& records, const Cancellation& cancellation);

 private:
  Result<std::vector<Position>> list(std::string_view suffix) const;  // The oldest first.
  std::string path_of(Position position, std::string_view suffix) const;
  Result<std::unique_ptr<File>> create(const std::string& path);
  Status read_frames(Position position, std::string_view suffix, const Visit& visit) const;
  Status write_records(File& file, uint64_t salt, Reader& records,
                       const Cancellation& cancellation);

  Disk& disk_;
  const std::string directory_;
  std::unique_ptr<File> file_;  // The log's last, with its salt and size.
  uint64_t salt_ = 0;
  uint64_t size_ = 0;
  uint64_t appended_bytes_ = 0;
};

}  // namespace ckptfs::kv
