#pragma once

#include <map>
#include <set>

#include "ckptfs/base/ids.h"
#include "ckptfs/base/mutex.h"
#include "job_writers.h"
#include "notifications.h"

namespace ckptfs::mirror {

// Nothing is read, or judged, until it has been left alone for this long.
constexpr std::chrono::milliseconds kQuiet{250};

using Tell = std::function<void(std::string_view message)>;

// What has happened to a path since the store last had it.
struct Change {
  static constexpr size_t kMaxWrites = 4096;  // Further ones count as part of the last.

  struct Span {
    uint64_t number;  // Orders the writes of all files.
    Deadline begun;
    Deadline ended;
  };

  Deadline first;
  Deadline last;
  std::vector<Span> writes;
  uint64_t modifications = 0;
  bool is_being_written = false;  // So a modification goes on with the last write.
  bool is_open = false;
  bool was_truncated = false;    // It was seen to be smaller than the stored one.
  JobWriters::WriterPtr writer;  // Of the last write, if it was seen.
  std::optional<Deadline> job_failed;

  // From the last look.
  bool was_looked_at = false;
  std::optional<PlainFile> file;  // None if it is gone.
  std::optional<formats::Judgement> judged;
  bool has_tensors = false;  // Stays true while the file is rewritten.

  Deadline not_before;  // After a failure.

  bool has_writer_that(JobWriter::End end) const { return writer && writer->end == end; }
  // Whether its writer, or else its job, failed within this time of the last change.
  bool failed_within(Deadline::duration time) const;
};

// A path that was last seen to be the same in the tree and in the store.
struct Known {
  std::optional<PlainFile> file;  // None for a placeholder.
  ContentId content;
};

// Where a plain tree differs from its store, going by inotify and by scans. A path that is in
// neither table was never in the tree, so its absence there is no deletion.
class Changes {
 public:
  Changes(const PlainTree& tree, Tell tell)
      : tree_(tree), tell_(std::move(tell)), notifications_(tree) {}

  // Finds what inotify cannot: writes from other machines, and those from before a directory was
  // watched. Returns the newest ctime.
  Timestamp scan();
  void scan_if_due();
  void read_notifications();
  // Brings each change up to date with its file, and drops those that have changed nothing.
  void look(bool at_the_end);

  // For files that were written unseen.
  void add_unseen(std::vector<PlainTree::Entry> files);

  // The store has followed one of `moves`.
  void note_stored_move(const std::string& from, const std::string& to);

  // Whether the job is writing tensors now, and when it last did.
  bool is_saving() const;
  Deadline last_save() const { return last_save_; }
  // How the processes that wrote those have ended, whatever the job did then.
  JobWriter::End end_of_last_writers() const { return writers_.end_after(last_save_); }

  std::map<std::string, Change> pending;
  std::map<std::string, Known> known;
  std::set<std::string> unfetched;  // The store's files and links that the tree was not given.
  std::set<std::string> cleared;    // Directories above those, which the job removed or moved.
  // Of directories, in order. One into a directory that was not yet watched has no target.
  std::vector<std::pair<std::string, std::string>> moves;
  // Why each of these paths is not in the store. Each is told once.
  std::map<std::string, Error> problems;
  void note_problem(const std::string& path, const Error& error);
  std::string not_stored(const std::string& path, std::string_view cause) const;  // For people.

 private:
  Change& touch(const std::string& path);
  Change& note_write(const std::string& path);
  void note(const Notification& notification);
  void look_at_open_files();
  void watch(const std::string& directory);
  bool note_root();  // Returns whether the job has made it anew.
  Timestamp scan_below(const std::string& directory);
  Status look_at(const std::string& path, Change& change, bool at_the_end);

  const PlainTree& tree_;
  const Tell tell_;
  Notifications notifications_;
  JobWriters writers_;
  std::optional<PlainFile> root_;
  bool watches_all_ = true;
  bool leases_work_ = grants_leases(tree_);
  uint64_t writes_ = 0;
  Deadline next_scan_;
  Deadline last_save_;
  std::set<std::string> being_saved_;
  std::set<std::string> lately_written_;  // Of those that may hold tensors.
};

}  // namespace ckptfs::mirror
