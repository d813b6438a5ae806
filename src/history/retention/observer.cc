// What history adds to the filesystem's own transactions.
#include "ckptfs/fs/changes.h"
#include "ckptfs/history/history.h"
#include "ckptfs/history/tree.h"
#include "history/retention/removals.h"

namespace ckptfs::history {

class History::Observer final : public fs::Observer {
 public:
  explicit Observer(History& owner) : owner_(owner) {}

  Status removing(kv::Transaction& transaction, const fs::Place& place,
                  const fs::Remover& remover) override {
    // A damaged file must stay removable.
    const Status recorded =
        record_removal(transaction, place, remover, owner_.files_, *owner_.clock_);
    return recorded.is(Errc::corrupt) ? Status() : recorded;
  }

  // Moves the snapshots to the parent now. Versions are dropped when the journal is processed.
  Status directory_removed(kv::Transaction& transaction, const fs::Inode& directory) override {
    for (const VersionRecord& snapshot :
         TRY(list_records(transaction, kv::Table::snapshot, directory.id))) {
      VersionRecord moved = snapshot;
      moved.directory = directory.place.directory;
      moved.path = join_path(directory.place.name, snapshot.path);
      close_as(directory, moved.root.inode);
      TRY(replace_record(transaction, snapshot, moved));
    }
    return fs::note_change(transaction, {directory.id, ""}, fs::ChangeKind::ordinary);
  }

  Status put_back(kv::Transaction& transaction, const fs::Inode& torn) override {
    if (torn.names == 0) return {};
    const InodeId directory = torn.place.directory;
    Head head = TRY(load_head(transaction, directory));
    const VersionRecord record{.table = kv::Table::interrupted,
                               .directory = directory,
                               .number = ++head.last_interrupted,
                               .time = owner_.clock_->stamp(),
                               .reason = Reason::killed,
                               .root = {torn}};
    set_expiry(transaction, directory, head, kExpiryDueNow);
    save_head(transaction, directory, head);
    return add_record(transaction, record);
  }

 private:
  History& owner_;
};

std::unique_ptr<fs::Observer> History::make_observer(History& history) {
  return std::make_unique<Observer>(history);
}

}  // namespace ckptfs::history
