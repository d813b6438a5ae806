#include "tree_editor.h"

#include <ranges>
#include <unordered_map>

#include "ckptfs/fs/changes.h"
#include "ckptfs/fs/depth.h"
#include "ckptfs/store/content.h"
#include "links.h"
#include "names.h"
#include "xattrs.h"

namespace ckptfs::fs {
namespace {

class TreeEditor final : public Editor {
 public:
  TreeEditor(kv::Transaction& transaction, std::function<Result<InodeId>()> new_id,
             Observer& observer, EditEffects& effects)
      : transaction_(transaction),
        new_id_(std::move(new_id)),
        observer_(observer),
        effects_(effects) {}

  kv::Transaction& records() override { return transaction_; }

  Result<InodeId> add(const Place& place, Inode model, const Xattrs& xattrs) override {
    TRY(load_parent_of_free(transaction_, place));
    model.id = TRY(new_id_());
    if (model.is_directory()) TRY(note_depth(model.id, place.directory));
    model.names = model.entries = model.subdirectories = model.xattr_bytes = 0;
    TRY(store::retain_again(transaction_, model.content));
    TRY(attach(transaction_, place, model, wall_time()));
    TRY(add_xattrs(model.id, xattrs));
    effects_.changed.insert(place.directory);
    return model.id;
  }

  Status link(InodeId id, const Place& place) override {
    effects_.changed.insert({id, place.directory});
    return link_node(transaction_, id, place);
  }

  Status remove(const Place& place) override {
    std::vector<Place> places = {place};
    for (size_t next = 0; next < places.size(); ++next) {
      const DirectoryEntry entry = TRY(load_entry(transaction_, places[next]));
      if (!S_ISDIR(entry.type)) continue;
      for (DirectoryEntry& child : TRY(list_entries(transaction_, entry.id, 0, SIZE_MAX))) {
        places.push_back({entry.id, std::move(child.name)});
      }
    }
    for (const Place& last : std::views::reverse(places)) {
      Inode inode = TRY(load_inode(transaction_, TRY(load_entry(transaction_, last)).id));
      effects_.changed.insert({inode.id, last.directory});
      effects_.removed.push_back(last);
      TRY(observer_.removing(transaction_, last, {Remover::By::edit}));
      if (const InodeId orphan = TRY(drop(transaction_, last, inode, wall_time()))) {
        if (inode.is_directory()) TRY(observer_.directory_removed(transaction_, inode));
        effects_.orphans.push_back(orphan);
      }
    }
    return {};
  }

  Status copy_attributes(InodeId id, const Inode& model, const Xattrs& xattrs) override {
    Inode inode = TRY(load_inode(transaction_, id));
    TRY(remove_all_xattrs(transaction_, inode));
    inode.xattr_bytes = 0;
    inode.mode = (inode.mode & S_IFMT) | (model.mode & ALLPERMS);
    inode.uid = model.uid;
    inode.gid = model.gid;
    inode.accessed = model.accessed;
    inode.modified = model.modified;
    inode.changed = wall_time();
    TRY(save_changed_inode(transaction_, inode));
    effects_.changed.insert(id);
    return add_xattrs(id, xattrs);
  }

 private:
  Status note_depth(InodeId id, InodeId parent) {
    if (!depths_.contains(parent)) depths_[parent] = TRY(depth_of(transaction_, parent));
    const size_t above = depths_.at(parent);
    depths_[id] = above + 1;
    return check_room_below(above);
  }

  Status add_xattrs(InodeId id, const Xattrs& xattrs) {
    for (const auto& [name, value] : xattrs) {
      TRY(store_xattr(transaction_, id, name, value, XattrMode::create));
    }
    return {};
  }

  kv::Transaction& transaction_;
  const std::function<Result<InodeId>()> new_id_;
  Observer& observer_;
  EditEffects& effects_;
  std::unordered_map<InodeId, size_t> depths_;  // A cache; safe as edits move no directory.
};

}  // namespace

std::unique_ptr<Editor> make_editor(kv::Transaction& transaction,
                                    std::function<Result<InodeId>()> new_id, Observer& observer,
                                    EditEffects& effects) {
  return std::make_unique<TreeEditor>(transaction, std::move(new_id), observer, effects);
}

}  // namespace ckptfs::fs
