#include "live_handle.h"

#include <thread>

#include "ckptfs/store/failing_reader.h"
#include "handle_writers.h"

namespace ckptfs::fs {
namespace {

using store::kLargeSave;

Failure loss_of(const OpenFile& file) {
  return fail(Errc::io, "writes to inode {} were lost when the daemon died", file.id().value);
}

// Passes changes on to the open file, and decides which close commits it.
class LiveHandle final : public Handle {
 public:
  LiveHandle(const Services& services, OpenFiles& files, OpenFilePtr file, uint64_t number,
             bool writable)
      : services_(services),
        files_(files),
        file_(std::move(file)),
        number_(number),
        writable_(writable),
        writers_(*services.options.processes) {}

  // A handle is destroyed without release() only when the mount ends while it is open.
  ~LiveHandle() override {
    if (!released_ && has_changed_it() && files_.commit_due()) (void)file_->abandon(number_, true);
    file_->forget(number_);
    if (is_saved_) services_.handover().remove(key());
    if (lost_ && writable_) file_->count_lost_handles(-1);
    files_.release(file_);
  }

  Status resume() {
    const std::optional<std::string_view> record = services_.handover().inherited(key());
    if (!record) {
      if (losses_ > 0) mark_lost();
      return {};
    }
    WireReader in(*record);
    writer_ = {in.varint()};
    const bool lost_changes = in.varint() != file_->losses();
    overwrite_is_news_ = in.byte() != 0;
    std::vector<pid_t> processes;
    {
      Lock lock(mutex_);
      for (bool* flag : {&truncated_, &flushed_, &killed_, &put_back_}) *flag = in.byte() != 0;
      if (in.byte() != 0 || lost_changes) mark_lost();
      while (in.ok() && !in.finished()) {
        processes.push_back(static_cast<pid_t>(in.varint32()));
        writers_.add(processes.back(), in.byte() != 0);
      }

      if (!in.ok()) return fail(Errc::corrupt, "the state of handle {} is damaged", number_);
      save();
    }
    for (const pid_t process : processes) services_.saves.writer_of(process);  // To watch it again.
    files_.watch_for_logs();
    return {};
  }

  Status start(const Caller& caller, WriterId writer, OpenFlags flags) {
    if (losses_ > 0) TRY(start_after_a_loss(flags));
    opener_ = caller.thread;
    if (!writable_ && !flags.truncate) return {};
    writer_ = writer;
    if (flags.append) file_->expect_a_log();
    overwrite_is_news_ = !flags.created && (flags.truncate || file_->bytes().size() > 0);
    {
      Lock lock(mutex_);
      writers_.opened_by(caller.thread);
      truncated_ = flags.truncate || flags.created;
      save();
    }
    if (flags.created)
      return file_->note_change(number_, caller, {.at_end = true, .writer = writer_});
    if (!flags.truncate) return {};
    // Commit an earlier writer's close first, so that it does not include this truncation.
    TRY(files_.commit_due());
    return truncate_to_empty(caller);
  }

  store::FileReader& bytes() override { return lost_ ? *lost_ : file_->bytes(); }

  Status write(const Caller& caller, uint64_t offset, Bytes data) override {
    const bool at_end = caller.appends || offset == file_->bytes().size();
    unsynced_bytes_ += data.size();
    const auto place = caller.appends ? store::FileWriter::kAtEnd : std::optional(offset);
    return change(caller, {data.size(), at_end}, [&] { return file_->bytes().write(place, data); });
  }

  Status resize(const Caller& caller, uint64_t size) override {
    if (size > 0) return change(caller, {}, [&] { return file_->bytes().resize(size); });
    return change(caller, {.at_end = true}, [&] { return truncate_to_empty(caller); });
  }

  Status allocate(const Caller& caller, uint64_t offset, uint64_t length, bool keep_size) override {
    TRY(services_.store.ensure_space(length - std::min(length, file_->bytes().data_bytes())));
    if (keep_size) return {};
    return change(caller, {}, [&] { return file_->bytes().grow_to(offset + length); });
  }

  Status zero(const Caller& caller, uint64_t offset, uint64_t length, bool keep_size) override {
    return change(caller, {}, [&]() -> Status {
      TRY(file_->bytes().punch_hole(offset, length));
      return keep_size ? Status() : file_->bytes().grow_to(offset + length);
    });
  }

  Result<uint64_t> copy_from(const Caller& caller, Handle& source, uint64_t source_offset,
                             uint64_t offset, uint64_t length) override {
    TRY(source.bytes().read(0, 0));  // Fails if its bytes were lost.
    if (source_offset >= source.bytes().size()) return 0;
    TRY(change(caller, {}, [&]() -> Status {
      length = TRY(file_->bytes().splice(source.bytes(), source_offset, offset, length));
      return {};
    }));
    return length;
  }

  Status fill(const Caller& caller, const store::FileReader& source) override {
    return change(caller, {}, [&] { return file_->bytes().fill(source); });
  }

  uint64_t change_count() override { return file_->change_count(); }

  Status sync() override {
    TRY(check_nothing_lost());
    SyncHabits& habits = files_.sync_habits();
    if (file_->has_changes_by(number_) && file_->bytes().layout() == store::Layout::whole)
      habits.note_sync_before_close(writer_);
    if (unsynced_bytes_.exchange(0) >= kLargeSave || habits.note_sync(opener_, file_->id()))
      services_.store.expect_syncs();
    TRY(files_.commit(file_, OpenFile::Commit::finished, /*before_sync=*/true));
    return services_.engine.sync();
  }

  Status flush(const Caller& caller) override {
    if (!has_changed_it()) {
      Lock lock(mutex_);
      if (!std::exchange(flushed_, true) && is_saved_) save();
      return {};
    }
    TRY(check_nothing_lost());
    const Processes::Closer closer = services_.options.processes->examine_closer(caller.thread);
    if (closer.killed) services_.saves.killed(closer.process);
    const Close close = judge_close(closer);
    const bool ends_a_save = close == Close::by_writer && unsynced_bytes_.exchange(0) >= kLargeSave;
    const bool syncs = services_.options.durability == Durability::close ||
                       (ends_a_save && files_.sync_habits().syncs_after_close(caller.thread));
    switch (close) {
      case Close::by_bystander: return {};
      case Close::by_death: return abandon();
      case Close::by_writer: TRY(commit_own_changes(syncs)); break;
      // A shell closes its copy of a redirection before the command has written anything.
      case Close::unwritten:
        if (!file_->has_changes_by(number_)) break;
        if (!syncs) TRY(file_->set_truncation_due(true));
        files_.mark_due(file_);
        break;
    }
    // Another thread may have committed the changes, and be waiting for a sync.
    if (syncs) {
      TRY(files_.commit_due());
      TRY(services_.engine.sync());
    } else if (file_->needs_keeping()) {
      TRY(services_.engine.keep());
    }
    if (ends_a_save) files_.sync_habits().note_close(caller.thread, file_->id());
    return {};
  }

  Status release() override {
    released_ = true;
    if (!has_changed_it()) return {};
    return was_killed() || lost_ ? abandon() : commit_own_changes(false);
  }

 private:
  enum class Close { by_writer, unwritten, by_bystander, by_death };

  // Reads fail too: to a database, older bytes would be worse than none.
  void mark_lost() {
    lost_ = store::failing_reader(file_->bytes(), Status(loss_of(*file_)).error());
    if (writable_) file_->count_lost_handles(+1);
  }

  // Those who had the file open may share an index of the lost bytes with a newcomer, as SQLite's
  // connections do. So nobody may change it in place until they have gone.
  Status start_after_a_loss(OpenFlags flags) {
    constexpr std::chrono::milliseconds kLateRelease{200};
    const Deadline patience = after(kLateRelease);
    while (writable_ && !flags.truncate && !flags.append && file_->has_lost_handles()) {
      if (now() > patience) return loss_of(*file_);
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    Lock lock(mutex_);
    save();  // A handle without a record dates from before every loss.
    return {};
  }

  template <class Apply>
  Status change(const Caller& caller, OpenFile::Change what, const Apply& apply) {
    if (!writable_) return fail(Errc::denied, "the file is not open for writing");
    TRY(check_nothing_lost());
    bool from_mapping_after_close = false;
    // Before this counts as the first write, which a successor would not do again.
    if (is_closed_unwritten()) TRY(files_.clear_due(file_));
    {
      Lock lock(mutex_);
      // A surviving process's write would land in the middle of the restored file.
      if (put_back_) return fail(Errc::io, "a writer was killed, and the file has been put back");

      if (writers_.written_by(caller.thread)) save();
      from_mapping_after_close = caller.writes_back_mapping && flushed_ && !killed_;
    }

    what.writer = writer_;
    what.overwrites = !what.at_end && overwrite_is_news_.exchange(false);
    if (what.overwrites) services_.saves.before_overwrite(writer_, file_->id());
    TRY(apply());
    TRY(file_->note_change(number_, caller, what));
    if (from_mapping_after_close) files_.mark_due(file_);
    // Rust and C++ ignore a failed close, so a save must be safe once its last write has returned.
    // A writer that syncs hears of a loss then, and would only be slowed.
    const SyncHabits& habits = files_.sync_habits();
    if (file_->is_whole_and_at_risk() && !habits.syncs_before_close(writer_))
      TRY(file_->make_restart_point(unsynced_bytes_ >= kLargeSave &&
                                    habits.syncs_after_close(caller.thread)));
    files_.watch_for_logs();
    return {};
  }

  Status truncate_to_empty(const Caller& caller) {
    const bool shard = overwrite_is_news_.exchange(false) &&
                       services_.saves.before_overwrite(writer_, file_->id());
    return file_->truncate_to_empty(number_, caller, writer_, shard);
  }

  Close judge_close(Processes::Closer closer) {
    Lock lock(mutex_);
    flushed_ = true;
    killed_ = killed_ || (closer.killed && writers_.knows(closer.process));
    save();
    if (killed_) return Close::by_death;
    if (writers_.may_have_written(closer.process)) return Close::by_writer;
    const bool by_opener = writers_.knows(closer.process) || closer.process == 0;
    return by_opener && !writers_.any_wrote() ? Close::unwritten : Close::by_bystander;
  }

  Status abandon() {
    TRY(files_.clear_due(file_));
    TRY(files_.commit_due());
    const uint64_t notice = services_.invalidations.new_number();
    services_.invalidations.announce(notice, {.bytes = {file_->id()}});
    {
      Lock lock(mutex_);
      save(/*may_be_put_back=*/true);
    }
    const Result<bool> was_put_back = file_->abandon(number_, !services_.options.strict_posix);
    {
      Lock lock(mutex_);
      put_back_ = put_back_ || was_put_back.value_or(false);
      save();
    }
    if (!was_put_back.value_or(false)) {
      services_.invalidations.send(notice, {});
      return was_put_back ? Status() : Failure(was_put_back.error());
    }

    services_.invalidations.send(notice, {.bytes = {file_->id()}});
    const uint64_t size = file_->bytes().size();
    if (const auto last = file_->bytes().read(size - 1, 1); last && !last->empty()) {
      services_.notices.file_grew(file_->id(), size, last->front().bytes.front());
    }
    return {};
  }

  // A late release must not commit, as finished, what another handle has begun to write since.
  Status commit_own_changes(bool before_sync) {
    if (!file_->has_changes_by(number_)) return {};
    return files_.commit(file_, OpenFile::Commit::finished, before_sync);
  }

  Status check_nothing_lost() const { return lost_ ? Status(loss_of(*file_)) : Status(); }

  std::string key() const { return Handover::key(Handover::Table::writing_handle, number_); }

  void save(bool may_be_put_back = false) REQUIRES(mutex_) {
    WireWriter out;
    out.varint(writer_.value).varint(losses_);
    for (const bool flag : {overwrite_is_news_.load(), truncated_, flushed_, killed_,
                            put_back_ || may_be_put_back, lost_ != nullptr})
      out.byte(flag ? 1 : 0);
    for (const auto& [process, wrote] : writers_.all()) out.varint(process).byte(wrote ? 1 : 0);
    services_.handover().put(key(), out.take());
    is_saved_ = true;
  }

  bool has_changed_it() const {
    Lock lock(mutex_);
    return truncated_ || writers_.any_wrote();
  }

  bool is_closed_unwritten() const {
    Lock lock(mutex_);
    return flushed_ && !writers_.any_wrote();
  }

  bool was_killed() const {
    Lock lock(mutex_);
    return killed_;
  }

  const Services services_;
  OpenFiles& files_;
  const OpenFilePtr file_;
  const uint64_t number_;
  const uint64_t losses_ = file_->losses();
  const bool writable_;
  std::atomic<bool> is_saved_ = false;       // In the handover.
  std::unique_ptr<store::FileReader> lost_;  // Set by resume(), if it was open during a loss.
  bool released_ = false;
  pid_t opener_ = 0;
  std::atomic<uint64_t> unsynced_bytes_ = 0;     // Written since its last sync or close.
  WriterId writer_;                              // The opener, even if a child does the writing.
  std::atomic<bool> overwrite_is_news_ = false;  // The SaveWatcher has yet to be told.

  mutable Mutex mutex_;
  HandleWriters writers_ GUARDED_BY(mutex_);
  bool truncated_ GUARDED_BY(mutex_) = false;
  bool flushed_ GUARDED_BY(mutex_) = false;
  bool killed_ GUARDED_BY(mutex_) = false;
  bool put_back_ GUARDED_BY(mutex_) = false;
};

}  // namespace

Result<std::unique_ptr<Handle>> open_handle(const Services& services, OpenFiles& files,
                                            const Caller& caller, WriterId writer, InodeId id,
                                            OpenFlags flags) {
  static std::atomic<uint64_t> not_the_kernels = UINT64_MAX;
  const uint64_t number = caller.request != 0 ? caller.request : --not_the_kernels;
  auto handle =
      std::make_unique<LiveHandle>(services, files, TRY(files.acquire(id)), number, flags.write);
  TRY(handle->start(caller, writer, flags));
  return handle;
}

Result<std::unique_ptr<Handle>> reopen_handle(const Services& services, OpenFiles& files,
                                              uint64_t number, InodeId id, bool writable) {
  auto handle =
      std::make_unique<LiveHandle>(services, files, TRY(files.acquire(id)), number, writable);
  TRY(handle->resume());
  return handle;
}

}  // namespace ckptfs::fs
