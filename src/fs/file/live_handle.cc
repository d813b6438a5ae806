#include "live_handle.h"

#include "handle_writers.h"

namespace ckptfs::fs {
namespace {

// Passes changes on to the open file, and decides which close commits it.
class LiveHandle final : public Handle {
 public:
  LiveHandle(const Services& services, OpenFiles& files, OpenFilePtr file, bool writable)
      : services_(services),
        files_(files),
        file_(std::move(file)),
        writable_(writable),
        writers_(*services.options.processes) {}

  // A handle is destroyed without release() only when the mount ends while it is open.
  ~LiveHandle() override {
    if (!released_ && has_changed_it() && files_.commit_due()) (void)file_->abandon(this, true);
    file_->forget(this);
    files_.release(file_);
  }

  Status start(const Caller& caller, WriterId writer, OpenFlags flags) {
    if (!writable_ && !flags.truncate) return {};
    writer_ = writer;
    overwrite_is_news_ = !flags.created && (flags.truncate || bytes().size() > 0);
    {
      Lock lock(mutex_);
      writers_.opened_by(caller.thread);
      truncated_ = flags.truncate || flags.created;
    }
    if (flags.created) return file_->note_change(this, caller, {.at_end = true, .writer = writer_});
    if (!flags.truncate) return {};
    // Commit an earlier writer's close first, so that it does not include this truncation.
    TRY(files_.commit_due());
    return truncate_to_empty(caller);
  }

  store::FileWriter& bytes() override { return file_->bytes(); }

  Status write(const Caller& caller, uint64_t offset, Bytes data) override {
    const bool at_end = caller.appends || offset == bytes().size();
    const auto place = caller.appends ? store::FileWriter::kAtEnd : std::optional(offset);
    return change(caller, {data.size(), at_end}, [&] { return bytes().write(place, data); });
  }

  Status resize(const Caller& caller, uint64_t size) override {
    if (size > 0) return change(caller, {}, [&] { return bytes().resize(size); });
    return change(caller, {.at_end = true}, [&] { return truncate_to_empty(caller); });
  }

  Status allocate(const Caller& caller, uint64_t offset, uint64_t length, bool keep_size) override {
    TRY(services_.store.ensure_space(length - std::min(length, bytes().data_bytes())));
    if (keep_size) return {};
    return change(caller, {}, [&] { return bytes().grow_to(offset + length); });
  }

  Status zero(const Caller& caller, uint64_t offset, uint64_t length, bool keep_size) override {
    return change(caller, {}, [&]() -> Status {
      TRY(bytes().punch_hole(offset, length));
      return keep_size ? Status() : bytes().grow_to(offset + length);
    });
  }

  Result<uint64_t> copy_from(const Caller& caller, Handle& source, uint64_t source_offset,
                             uint64_t offset, uint64_t length) override {
    if (source_offset >= source.bytes().size()) return 0;
    TRY(change(caller, {}, [&]() -> Status {
      length = TRY(bytes().splice(source.bytes(), source_offset, offset, length));
      return {};
    }));
    return length;
  }

  Status sync() override {
    TRY(files_.commit(file_));
    return services_.engine.sync();
  }

  Status flush(const Caller& caller) override {
    if (!has_changed_it()) {
      Lock lock(mutex_);
      flushed_ = true;
      return {};
    }
    const Processes::Closer closer = services_.options.processes->examine_closer(caller.thread);
    if (closer.killed) services_.saves.killed(closer.process);
    switch (judge_close(closer)) {
      case Close::by_bystander: return {};
      case Close::by_death: return abandon();
      case Close::by_writer: TRY(commit_own_changes()); break;
      // A shell closes its copy of a redirection before the command has written anything.
      case Close::unwritten:
        if (file_->has_changes_by(this)) files_.mark_due(file_);
        break;
    }
    if (services_.options.durability != Durability::close) return {};
    TRY(files_.commit_due());
    return services_.engine.sync();
  }

  Status release() override {
    released_ = true;
    if (!has_changed_it()) return {};
    return was_killed() ? abandon() : commit_own_changes();
  }

 private:
  enum class Close { by_writer, unwritten, by_bystander, by_death };

  template <class Apply>
  Status change(const Caller& caller, OpenFile::Change what, const Apply& apply) {
    if (!writable_) return fail(Errc::denied, "the file is not open for writing");
    bool from_mapping_after_close = false;
    {
      Lock lock(mutex_);
      // A surviving process's write would land in the middle of the restored file.
      if (put_back_) return fail(Errc::io, "a writer was killed, and the file has been put back");
      if (flushed_ && !writers_.any_wrote()) files_.clear_due(file_);
      writers_.written_by(caller.thread);
      from_mapping_after_close = caller.writes_back_mapping && flushed_ && !killed_;
    }
    what.writer = writer_;
    what.overwrites = !what.at_end && overwrite_is_news_.exchange(false);
    if (what.overwrites) services_.saves.before_overwrite(writer_, file_->id());
    TRY(apply());
    TRY(file_->note_change(this, caller, what));
    if (from_mapping_after_close) files_.mark_due(file_);
    if (what.at_end) files_.watch_for_logs();
    return {};
  }

  Status truncate_to_empty(const Caller& caller) {
    const bool shard = overwrite_is_news_.exchange(false) &&
                       services_.saves.before_overwrite(writer_, file_->id());
    return file_->truncate_to_empty(this, caller, writer_, shard);
  }

  Close judge_close(Processes::Closer closer) {
    Lock lock(mutex_);
    flushed_ = true;
    killed_ = killed_ || (closer.killed && writers_.knows(closer.process));
    if (killed_) return Close::by_death;
    if (writers_.may_have_written(closer.process)) return Close::by_writer;
    const bool by_opener = writers_.knows(closer.process) || closer.process == 0;
    return by_opener && !writers_.any_wrote() ? Close::unwritten : Close::by_bystander;
  }

  Status abandon() {
    files_.clear_due(file_);
    TRY(files_.commit_due());
    if (!TRY(file_->abandon(this, !services_.options.strict_posix))) return {};
    {
      Lock lock(mutex_);
      put_back_ = true;
    }
    services_.notices.bytes_changed(file_->id(), 0, 0);
    const uint64_t size = bytes().size();
    if (const auto last = bytes().read(size - 1, 1); last && !last->empty()) {
      services_.notices.file_grew(file_->id(), size, last->front().bytes.front());
    }
    return {};
  }

  // A late release must not commit, as finished, what another handle has begun to write since.
  Status commit_own_changes() {
    return file_->has_changes_by(this) ? files_.commit(file_) : Status();
  }

  bool has_changed_it() const {
    Lock lock(mutex_);
    return truncated_ || writers_.any_wrote();
  }

  bool was_killed() const {
    Lock lock(mutex_);
    return killed_;
  }

  const Services services_;
  OpenFiles& files_;
  const OpenFilePtr file_;
  const bool writable_;
  bool released_ = false;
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
  auto handle = std::make_unique<LiveHandle>(services, files, TRY(files.acquire(id)), flags.write);
  TRY(handle->start(caller, writer, flags));
  return handle;
}

}  // namespace ckptfs::fs
