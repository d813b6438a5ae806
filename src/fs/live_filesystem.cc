#include "ckptfs/fs/live_filesystem.h"

#include <unistd.h>

#include "ckptfs/kv/id_allocator.h"
#include "fs/file/live_handle.h"
#include "fs/tree/due_truncations.h"
#include "fs/tree/names.h"
#include "fs/tree/tree_editor.h"
#include "fs/tree/xattrs.h"

namespace ckptfs::fs {
namespace {

Status make_root_if_missing(kv::Transaction& transaction) {
  if (Result<Inode> root = load_inode(transaction, kRoot); !root.is(Errc::not_found)) {
    TRY(std::move(root));
    return {};
  }
  const Timestamp now = wall_time();
  Inode root{kRoot, S_IFDIR | 0755, ::geteuid(), ::getegid(), now, now, now};
  root.names = 1;
  root.place.directory = kRoot;
  save_inode(transaction, root);
  return {};
}

Status change_inode(kv::Transaction& transaction, InodeId id, const AttributeChange& change) {
  Inode inode = TRY(load_inode(transaction, id));
  if (change.permissions) inode.mode = (inode.mode & S_IFMT) | (*change.permissions & ALLPERMS);
  inode.uid = change.uid.value_or(inode.uid);
  inode.gid = change.gid.value_or(inode.gid);
  inode.accessed = change.accessed.value_or(inode.accessed);
  inode.modified = change.modified.value_or(inode.modified);
  inode.changed = wall_time();
  return save_changed_inode(transaction, inode);
}

// Combines the operations on records with the state of open files.
class Live final : public LiveFilesystem {
 public:
  Live(const Backing& backing, const Options& options)
      : engine_(backing.engine),
        store_(backing.store),
        saves_(backing.saves),
        options_(options),
        invalidations_(notices_, *options.handover),
        services_{backing, notices_, invalidations_, options_, interrupted_saves_, redo_bytes_},
        ids_(backing.durable_engine, "inode", 1 << 16),
        references_(engine_, options.reaps_orphans, options.handover->is_successor()),
        files_(services_, references_) {}

  Status start() override {
    TRY(engine_.transact(make_root_if_missing));
    drop_unclaimed_state();
    for (const InodeId id : TRY(due_truncations(engine_))) {
      const OpenFilePtr file = files_.find(id);
      if (file && file->is_uncommitted()) {
        files_.mark_due(file);
      } else {
        TRY(engine_.transact([&](kv::Transaction& t) { return commit_due_truncation(t, id); }));
      }
    }
    files_.start();
    return references_.reap_all();
  }

  void send_late_notices() override { invalidations_.send_late(); }

  Status prepare_handover() override {
    for (const OpenFilePtr& file : files_.uncommitted()) TRY(file->make_restart_point());
    return engine_.keep();
  }

  void stop() override {
    files_.stop();
    (void)references_.reap_all();  // The next start tries again.
  }

  Result<Attributes> lookup(const Place& place, const Caller& /*caller*/) override {
    return attributes(TRY(load_entry(engine_, place)).id);
  }

  Result<Attributes> attributes(InodeId id) override {
    // Find the open file first: if it commits and closes meanwhile, the record is no older.
    const OpenFilePtr file = files_.find(id);
    Inode inode = TRY(load_inode(engine_, id));
    if (file && file->is_stale(inode)) {
      TRY(file->refresh());
      inode = TRY(load_inode(engine_, id));
    }
    Attributes attributes = inode.attributes();
    if (file) file->overlay(attributes);
    return attributes;
  }

  Result<std::string> read_link(InodeId id) override {
    const bool healed = saves_.before_opening();
    Inode inode = TRY(load_inode(engine_, id));
    if (healed && inode.names == 0) return fail(Errc::not_found, "the link has just been replaced");
    if (!S_ISLNK(inode.mode)) return fail(Errc::invalid, "not a symbolic link");
    return std::move(inode.symlink_target);
  }

  void before_listing() override { saves_.before_opening(); }

  Result<std::vector<DirectoryEntry>> list(InodeId id, uint64_t cookie, size_t limit,
                                           const Caller& /*caller*/) override {
    const Inode directory = TRY(load_inode(engine_, id));
    if (!directory.is_directory()) return fail(Errc::not_directory, "not a directory");
    std::vector<DirectoryEntry> entries;
    if (cookie < 1) entries.push_back({".", id, S_IFDIR, 1});
    if (cookie < 2) entries.push_back({"..", directory.place.directory, S_IFDIR, 2});
    if (directory.entries > 0) {
      for (auto& entry : TRY(list_entries(engine_, id, cookie, limit))) entries.push_back(entry);
    }
    entries.resize(std::min(entries.size(), limit));
    return entries;
  }

  void remember(InodeId id) override { references_.remember(id); }
  void forget(InodeId id, uint64_t times) override { references_.forget(id, times); }

  Result<Attributes> make(const Caller& caller, const Place& place, const NewNode& node) override {
    return make_inode(caller, saves_.writer_of(caller.thread), place, node, false);
  }

  Result<Attributes> link(InodeId id, const Place& place) override {
    TRY(store_.ensure_space(0));
    TRY(commit(id));
    TRY(check_not_lost({}, id));
    TRY(transact([&](kv::Transaction& t) { return link_node(t, id, place); }));
    return attributes(id);
  }

  Status unlink(const Caller& caller, const Place& place) override {
    saves_.before_removal(caller, place);
    return remove(place, false,
                  {.writer = saves_.writer_of(caller.thread), .thread = caller.thread});
  }

  Status remove_directory(const Place& place) override { return remove(place, true, {}); }

  Status rename(const Caller& caller, const Place& from, const Place& to,
                RenameMode mode) override {
    const InodeId id = TRY(load_entry(engine_, from)).id;
    TRY(commit(id));
    if (mode == RenameMode::exchange) TRY(commit(TRY(load_entry(engine_, to)).id));
    TRY(check_not_lost(caller, id));
    saves_.before_rename(caller, from, to);
    return take_name([&](kv::Transaction& transaction) -> Result<InodeId> {
      const std::optional<DirectoryEntry> target = TRY(find_entry(transaction, to));
      if (mode == RenameMode::replace && target && target->id != id)
        TRY(services_.observer.removing(transaction, to, {Remover::By::rename_over_it}));
      const InodeId orphan = TRY(rename_node(transaction, from, to, mode));
      TRY(saves_.renamed(transaction, from, TRY(load_entry(transaction, to)).id));
      return orphan;
    });
  }

  Status change(InodeId id, const AttributeChange& change) override {
    const OpenFilePtr file = files_.find(id);
    const AttributeChange now = file ? file->note_attributes(change) : change;
    return transact([&](kv::Transaction& t) { return change_inode(t, id, now); });
  }

  Result<Opened> create(const Caller& caller, const Place& place, mode_t permissions) override {
    const NewNode node{.mode = S_IFREG | (permissions & ALLPERMS)};
    const WriterId writer = saves_.writer_of(caller.thread);
    saves_.before_creation(writer, place);
    const InodeId id = TRY(make_inode(caller, writer, place, node, true)).id;
    // As root, so that this first change does not clear a set-user-id bit that was just asked for.
    return open_as({.thread = caller.thread, .request = caller.request}, writer, id,
                   {.write = true, .created = true});
  }

  Result<Opened> open(const Caller& caller, InodeId id, OpenFlags flags) override {
    if (saves_.before_opening() && TRY(load_inode(engine_, id)).names == 0)
      return fail(Errc::not_found, "the file has just been replaced");
    const bool changes = flags.write || flags.truncate;
    return open_as(caller, changes ? saves_.writer_of(caller.thread) : WriterId(), id, flags);
  }

  Result<std::unique_ptr<Handle>> reopen(uint64_t request, InodeId id, ContentId /*content*/,
                                         bool writable) override {
    reopened_.insert(request);
    return reopen_handle(services_, files_, request, id, writable);
  }

  Status truncate(const Caller& caller, InodeId id, uint64_t size) override {
    const std::unique_ptr<Handle> handle = TRY(open(caller, id, {.write = true})).handle;
    TRY(handle->resize(caller, size));
    return handle->release();
  }

  Result<std::string> get_xattr(InodeId id, std::string_view name) override {
    return load_xattr(engine_, id, name);
  }

  Result<std::vector<std::string>> list_xattrs(InodeId id) override {
    return xattr_names(engine_, id);
  }

  Status set_xattr(InodeId id, std::string_view name, std::string_view value,
                   XattrMode mode) override {
    TRY(store_.ensure_space(0));
    return transact([&](kv::Transaction& t) { return store_xattr(t, id, name, value, mode); });
  }

  Status remove_xattr(InodeId id, std::string_view name) override {
    return transact([&](auto& t) { return store_xattr(t, id, name, {}, XattrMode::replace); });
  }

  Result<Capacity> capacity() override { return store_.capacity(); }
  CacheNotices& cache_notices() override { return notices_; }

  Status sync() override {
    TRY(files_.commit_due());
    return engine_.sync();
  }

  Status edit(const std::function<Status(Editor&)>& body) override {
    EditEffects effects;
    const uint64_t notice = invalidations_.new_number();
    Invalidations::Stale stale;
    const Status edited = transact([&](kv::Transaction& transaction) -> Status {
      effects = {};
      TRY(body(
          *make_editor(transaction, [this] { return new_id(); }, services_.observer, effects)));
      stale = {effects.removed, {effects.changed.begin(), effects.changed.end()}};
      invalidations_.announce(notice, stale);
      return {};
    });
    invalidations_.send(notice, std::move(stale));
    TRY(edited);
    for (InodeId id : effects.orphans) references_.orphaned(id, /*by_the_kernel=*/false);
    return {};
  }

  Status commit_closed_files() override { return files_.commit_due(); }

  Result<size_t> sync_open_files() override {
    TRY(files_.commit_due());
    size_t passed_over = 0;
    for (const OpenFilePtr& file : files_.uncommitted()) {
      const bool log = file->writing() == Writing::log;
      if (!log && file->is_overwriting()) {
        ++passed_over;
      } else {
        TRY(files_.commit(file, OpenFile::Commit::unfinished));
      }
    }
    TRY(sync());
    return passed_over;
  }

  uint64_t overwritten_bytes() override {
    uint64_t bytes = 0;
    for (const OpenFilePtr& file : files_.uncommitted()) bytes += file->overwritten_bytes();
    return bytes;
  }

  Status give_up_overwritten() override {
    TRY(files_.commit_due());
    for (const OpenFilePtr& file : files_.uncommitted()) {
      if (file->overwritten_bytes() > 0) TRY(file->give_up_overwritten());
    }
    return {};
  }

  bool is_open(InodeId id) override { return files_.find(id) != nullptr; }

  bool has_uncommitted_changes(InodeId id) override {
    const OpenFilePtr file = files_.find(id);
    return file && file->is_uncommitted();
  }

  Status commit(InodeId id) override {
    const OpenFilePtr file = files_.find(id);
    return file ? files_.commit(file) : Status();
  }

  Status refresh(InodeId id) override {
    const OpenFilePtr file = files_.find(id);
    return file ? file->refresh() : Status();
  }

  Status forget_dead_writers(const Cancellation& cancellation) override {
    return services_.sharing.forget_dead_writers(cancellation);
  }

  Writing writing(InodeId id) override {
    const OpenFilePtr file = files_.find(id);
    const Writing here = file ? file->writing() : Writing::no;

    // On an error, assume it is being written, so that it is neither complete nor healed.
    return std::max(here,
                    services_.sharing.writing_elsewhere(engine_, id).value_or(Writing::unfinished));
  }

  std::vector<FileInProgress> unfinished_files() override {
    std::vector<FileInProgress> found =
        services_.sharing.unfinished_elsewhere().value_or(std::vector<FileInProgress>());
    for (const OpenFilePtr& file : files_.uncommitted()) {
      if (file->writing() == Writing::unfinished) found.push_back({file->id(), file->last_write()});
    }
    return found;
  }

  size_t uncommitted_files() override { return files_.uncommitted().size(); }
  uint64_t interrupted_saves() const override { return interrupted_saves_; }

 private:
  Status transact(const kv::Engine::Body& body) {
    TRY(files_.commit_due());
    TRY(engine_.transact(body));
    return engine_.keep();
  }

  // A writer that has yet to hear of its loss, or ignored it, must not publish the torn file.
  Status check_not_lost(const Caller& caller, InodeId id) {
    if (!services_.handover().is_successor()) return {};
    const OpenFilePtr file = files_.find(id);
    const Inode inode = TRY(load_inode(engine_, id));
    const WriterId writer = inode.origin.writer;
    const bool by_its_writer =
        inode.unfinished && is_process(writer) && writer == saves_.writer_of(caller.thread);
    if (!by_its_writer && !(file && file->has_lost_handles())) return {};
    return fail(Errc::io, "{} gets no other name, since writes to it were lost", inode.place.name);
  }

  // What the last daemon had begun to open, or had not finished closing.
  void drop_unclaimed_state() {
    using Table = Handover::Table;
    Handover& handover = services_.handover();
    for (const auto& [number, record] : handover.inherited(Table::writing_handle)) {
      if (!reopened_.contains(number))
        handover.remove(Handover::key(Table::writing_handle, number));
    }
    for (const Table table : {Table::file, Table::file_base, Table::file_edit}) {
      for (const auto& [id, record] : handover.inherited(table)) {
        if (!files_.find({id}) || !handover.inherited(Handover::key(Table::file, id)))
          handover.remove(Handover::key(table, id), Handover::key(table, id + 1));
      }
    }
    reopened_.clear();
  }

  Result<InodeId> new_id() { return InodeId{kRoot.value + TRY(ids_.next())}; }

  Status tell_observer(kv::Transaction& transaction, InodeId orphan) {
    if (!orphan) return {};
    const Inode inode = TRY(load_inode(transaction, orphan));
    return inode.is_directory() ? services_.observer.directory_removed(transaction, inode)
                                : Status();
  }

  Status remove(const Place& place, bool directory, const Remover& remover) {
    return take_name([&](kv::Transaction& transaction) -> Result<InodeId> {
      TRY(services_.observer.removing(transaction, place, remover));
      return remove_name(transaction, place, directory);
    });
  }

  Status take_name(const std::function<Result<InodeId>(kv::Transaction&)>& operation) {
    InodeId orphan;
    TRY(transact([&](kv::Transaction& transaction) -> Status {
      orphan = TRY(operation(transaction));
      return tell_observer(transaction, orphan);
    }));
    references_.orphaned(orphan, /*by_the_kernel=*/true);
    return {};
  }

  Result<Opened> open_as(const Caller& caller, WriterId writer, InodeId id, OpenFlags flags) {
    auto handle = TRY(open_handle(services_, files_, caller, writer, id, flags));
    const Attributes now = TRY(attributes(id));
    return Opened{now, std::move(handle)};
  }

  Result<Attributes> make_inode(const Caller& caller, WriterId writer, const Place& place,
                                const NewNode& node, bool unfinished) {
    if (caller.repeats) {
      Result<Attributes> made = lookup(place, caller);
      // Not if another mount has taken the name: the caller may be using it as a lock.
      if (made && TRY(load_inode(engine_, made->id)).origin.writer == writer) return made;
    }
    TRY(store_.ensure_space(0));
    const InodeId id = TRY(new_id());
    Inode inode;
    TRY(transact([&](kv::Transaction& transaction) -> Status {
      inode = TRY(make_node(transaction, id, caller, place, node));
      inode.unfinished = unfinished;
      inode.origin = {writer, inode.changed, inode.changed};
      save_inode(transaction, inode);
      TRY(saves_.written(transaction, inode));
      return unfinished ? services_.sharing.created(transaction, id) : Status();
    }));
    return inode.attributes();
  }

  kv::Engine& engine_;
  store::Store& store_;
  SaveWatcher& saves_;
  const Options options_;
  CacheNotices notices_;

  Invalidations invalidations_;
  std::atomic<uint64_t> interrupted_saves_ = 0;
  std::atomic<uint64_t> redo_bytes_ = 0;
  std::unordered_set<uint64_t> reopened_;  // Until the start.
  const Services services_;
  kv::IdAllocator ids_;
  InodeReferences references_;
  OpenFiles files_;
};

}  // namespace

std::unique_ptr<LiveFilesystem> LiveFilesystem::over(const Backing& backing,
                                                     const Options& options) {
  return std::make_unique<Live>(backing, options);
}

}  // namespace ckptfs::fs
