#include "checkpoints/heal/auto_healer.h"
#include "ckptfs/fs/changes.h"

namespace ckptfs::checkpoints {
namespace {

using Change = SaveRecorder::Change;

// Only the writers of such inodes are recorded, so a build or an `unzip` leaves no records.
bool bears_on_checkpoints(const fs::Inode& inode, Kind kind) {
  if (inode.is_directory())
    return !conventions::numbering_of_directory(conventions::final_of(inode.place.name))
                .order.empty();
  return inode.has_tensors ||
         (kind != Kind::other && kind != Kind::log && kind != Kind::download) ||
         (S_ISLNK(inode.mode) && is_resumed_from({inode}));
}

// Whether the names are like "model-1-of-3.pt" and "model-2-of-4.pt".
bool differ_in_count(const conventions::Part& shard, const std::string& name) {
  const std::optional<conventions::Part> other = conventions::part_of(name);
  return other && other->count && other->count != shard.count &&
         conventions::without_count(other->shared) == conventions::without_count(shard.shared);
}

}  // namespace

class Checkpoints::Watcher final : public fs::SaveWatcher {
 public:
  explicit Watcher(Checkpoints& owner) : owner_(owner) {}

  WriterId writer_of(pid_t thread) override {
    return owner_.options_.background ? owner_.writers_->of_thread(thread) : WriterId();
  }

  bool is_pointer(std::string_view name) override {
    return conventions::kind_of(name) == Kind::pointer;
  }
  bool is_document(std::string_view name) override { return conventions::is_document_name(name); }

  bool is_log(std::string_view name) override { return conventions::kind_of(name) == Kind::log; }
  uint64_t share_count(std::string_view name) override { return conventions::share_count(name); }

  Status written(kv::Transaction& transaction, const fs::Inode& inode) override {
    const Kind kind = conventions::kind_of(inode.place.name);
    if (inode.is_file() && (kind == Kind::download || conventions::may_hold_tensors(kind)))
      owner_.writers_->set_downloading(inode.origin.writer, kind == Kind::download);
    return note_writer(transaction, inode, kind);
  }

  Status renamed(kv::Transaction& transaction, const fs::Place& from, InodeId id) override {
    fs::Inode inode = TRY(fs::load_inode(transaction, id));
    // A directory is given its final name because its save has ended.
    if (inode.is_directory() && conventions::final_name(from.name) &&
        !conventions::final_name(inode.place.name)) {
      inode.origin.save = 1;
      inode.origin.written = inode.changed;
      fs::save_inode(transaction, inode);
    }
    return note_writer(transaction, inode, conventions::kind_of(inode.place.name));
  }

  bool before_overwrite(WriterId writer, InodeId id) override {
    const Result<fs::Inode> inode = fs::load_inode(engine(), id);
    return inode && matters(*inode) && owner_.recorder_->before(Change::overwrite, writer, *inode);
  }

  // Shards of another count replace a save in place, though they overwrite none of its files.
  void before_creation(WriterId writer, const fs::Place& place) override {
    constexpr size_t kSample = 256;
    if (place.name.find("of") == std::string::npos) return;
    const std::string name = conventions::final_of(place.name);
    const std::optional<conventions::Part> shard = conventions::part_of(name);
    if (!shard || !shard->count || conventions::kind_of(name) != Kind::tensors ||
        find({place.directory, name}))
      return;
    const auto entries = fs::list_entries(engine(), place.directory, 0, kSample);
    if (!entries) return;
    const auto old = std::ranges::find_if(
        *entries, [&](const auto& entry) { return differ_in_count(*shard, entry.name); });
    if (old != entries->end()) before_overwrite(writer, old->id);
  }

  void before_removal(const fs::Caller& caller, const fs::Place& place) override {
    const std::optional<Entry> entry = history::live_entry(engine(), place).value_or(std::nullopt);
    if (entry && is_resumed_from(*entry)) {
      owner_.recorder_->before_removing_pointer(writer_of(caller.thread), place);
    } else if (entry && matters(entry->inode)) {
      owner_.recorder_->before(Change::removal, writer_of(caller.thread), entry->inode);
    }
  }

  void before_rename(const fs::Caller& caller, const fs::Place& from,
                     const fs::Place& to) override {
    if (const std::optional<fs::Inode> replaced = find(to); replaced && replaced->is_file())
      owner_.recorder_->before(Change::overwrite, writer_of(caller.thread), *replaced);
    const std::optional<fs::Inode> moved = find(from);
    const bool retired = conventions::final_name(to.name) ||
                         conventions::role_of(to.name) == conventions::Role::backup;
    // Skip huge directories, so that the cost of a rename stays bounded.
    constexpr uint64_t kMostEntries = 16384;
    if (moved && (moved->is_directory() ? moved->entries <= kMostEntries : retired))
      owner_.recorder_->before(retired ? Change::removal : Change::move, writer_of(caller.thread),
                               *moved);
  }

  bool before_opening() override { return owner_.heals_by_itself() && owner_.auto_healer_->wait(); }
  void killed(pid_t process) override { owner_.writers_->killed(process); }

  void was_put_back(InodeId id) override {
    const fs::Place place = fs::load_inode(engine(), id).value_or(fs::Inode()).place;
    owner_.log_->add(place.directory, "put back", place.name,
                     "its writer was killed while overwriting it");
  }

 private:
  Status note_writer(kv::Transaction& transaction, const fs::Inode& inode, Kind kind) {
    if (!is_process(inode.origin.writer) || !bears_on_checkpoints(inode, kind)) return {};
    return owner_.writers_->note(transaction, inode.origin.writer, inode.place.directory);
  }

  static bool matters(const fs::Inode& inode) {
    const Kind kind = conventions::kind_of(inode.place.name);
    return inode.names > 0 && (inode.is_file() || inode.is_directory()) &&
           !conventions::final_name(inode.place.name) &&
           (inode.is_directory() ||
            (kind != Kind::log && kind != Kind::marker && kind != Kind::download));
  }

  std::optional<fs::Inode> find(const fs::Place& place) {
    const auto entry = history::live_entry(engine(), place).value_or(std::nullopt);
    return entry && matters(entry->inode) ? std::optional(entry->inode) : std::nullopt;
  }

  kv::Engine& engine() { return owner_.context_->engine; }

  Checkpoints& owner_;
};

std::unique_ptr<fs::SaveWatcher> Checkpoints::make_watcher(Checkpoints& checkpoints) {
  return std::make_unique<Watcher>(checkpoints);
}

}  // namespace ckptfs::checkpoints
