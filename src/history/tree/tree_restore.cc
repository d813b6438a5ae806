#include "ckptfs/history/tree_restore.h"

#include "ckptfs/base/units.h"
#include "ckptfs/fs/changes.h"
#include "ckptfs/history/records.h"
#include "pairs.h"

namespace ckptfs::history {
namespace {

using Kind = Difference::Kind;

std::string first_names(const Path& path, size_t count) {
  return path_text(Path(path.begin(), path.begin() + static_cast<ptrdiff_t>(count)));
}

}  // namespace

Status TreeRestore::put(InodeId base, const Path& path, const Entry* wanted) {
  return put(base, path, wanted, {});
}

Status TreeRestore::put(InodeId base, const Path& path, std::span<const Entry> along) {
  return put(base, path, &along.back(), along.first(along.size() - 1));
}

Status TreeRestore::put(InodeId base, const Path& path, const Entry* wanted,
                        std::span<const Entry> above) {
  Entry directory = TRY(live_entry(records_, base));
  if (path.empty()) return make_directory_equal(directory, wanted, "");
  for (size_t depth = 0;; ++depth) {
    const std::string shown = first_names(path, depth + 1);
    const std::string& name = path[depth];
    TRY(access_.require(directory.inode, X_OK, shown));
    std::optional<Entry> present = TRY(child_of(records_, directory, name));
    if (depth + 1 == path.size())
      return make_equal(directory.inode, name, present ? &*present : nullptr, wanted, shown);
    if (!present && wanted == nullptr) return {};
    if (!present) return add_with_directories(directory.inode, path, depth, *wanted, above);
    if (!present->is_directory())
      return fail(Errc::not_directory, "{} is not a directory", printable(shown));
    directory = std::move(*present);
  }
}

Status TreeRestore::add_with_directories(fs::Inode directory, const Path& path, size_t depth,
                                         const Entry& wanted, std::span<const Entry> above) {
  TRY(access_.require(directory, W_OK | X_OK, first_names(path, depth + 1)));
  const Timestamp now = wall_time();
  for (; depth + 1 < path.size(); ++depth) {
    const size_t left = path.size() - 1 - depth;
    const Entry plain{{{}, directory.mode, access_.uid(), directory.gid, now, now, now}};
    const Entry model =
        TRY(model_of(left <= above.size() ? above[above.size() - left] : plain, directory));
    TRY(note({Kind::added, first_names(path, depth + 1) + "/"}));
    const InodeId id = TRY(editor_.add({directory.id, path[depth]}, model.inode, model.xattrs));
    directory = TRY(fs::load_inode(records_, id));
  }
  const std::string shown = path_text(path);
  TRY(note({Kind::added, wanted.is_directory() ? shown + "/" : shown, 0, wanted.inode.size}));
  return add({directory.id, path.back()}, wanted, shown);
}

Status TreeRestore::make_equal(const fs::Inode& directory, const std::string& name,
                               const Entry* present, const Entry* wanted, const std::string& path) {
  const fs::Place place{directory.id, name};
  const bool alike = present != nullptr && wanted != nullptr && same_type(*present, *wanted);
  if (present != nullptr && present->is_directory()) {
    if (spare_unversioned_ && TRY(ancestry_.policy(present->inode.id)).keeps_nothing()) return {};
    TRY(make_directory_equal(*present, alike ? wanted : nullptr, path));
    if (alike || TRY(fs::load_inode(records_, present->inode.id)).entries > 0) return {};
  } else if (present != nullptr) {
    const fs::Writing writing = live_.writing(present->inode.id);
    if (writing == fs::Writing::log && !files_.may_hold_tensors(present->inode)) return {};
    if (writing != fs::Writing::no) {
      return fail(Errc::busy, "{} is being written; try again once it is closed", printable(path));
    }
    if (alike && same_bytes(*present, *wanted) && same_ownership(*present, *wanted) &&
        present->inode.modified == wanted->inode.modified &&
        present->inode.unfinished == wanted->inode.unfinished) {
      if (wanted->inode.names > 1)
        linked_.emplace(std::pair(wanted->inode.id, wanted->inode.content), present->inode.id);
      return {};
    }
  }
  if (wanted != nullptr) TRY(access_.require_readable(records_, *wanted, path));
  if (present != nullptr) {
    TRY(access_.require_removable(directory, present->inode, path));
    TRY(editor_.remove(place));
    if (!alike)
      TRY(note({Kind::removed, present->is_directory() ? path + "/" : path, present->inode.size}));
  }
  if (wanted == nullptr) return {};
  TRY(access_.require(directory, W_OK | X_OK, path));
  TRY(note({alike ? Kind::changed : Kind::added, wanted->is_directory() ? path + "/" : path,
            alike ? present->inode.size : 0, wanted->inode.size}));
  return add(place, *wanted, path);
}

Status TreeRestore::make_directory_equal(const Entry& present, const Entry* wanted,
                                         const std::string& path) {
  const InodeId id = present.inode.id;
  // An empty journal says nothing of the directories below, so the head serves only for a leaf.
  const bool unchanged = wanted != nullptr && !wanted->live && present.inode.subdirectories == 0 &&
                         !TRY(fs::find_changed_directory(records_, id)) &&
                         TRY(load_head(records_, id)).tree.id == wanted->tree.id;
  const size_t changes_before = changes_.size();
  if (!unchanged) {
    TRY(access_.require_readable(records_, present, path));
    if (wanted != nullptr) TRY(access_.require_readable(records_, *wanted, path));
    TRY(for_each_pair(records_, &present, wanted, path,
                      [&](const Entry* now, const Entry* then, const std::string& name) {
                        if (skips(then)) return Status();
                        return make_equal(present.inode, name, now, then, join_path(path, name));
                      }));
  }
  if (wanted == nullptr || !access_.owns(present.inode)) return {};
  // Restore the mtime too, since rotation relies on it. Permissions stay as they are.
  if (changes_.size() == changes_before) return {};
  fs::Inode model = present.inode;
  model.modified = wanted->inode.modified;
  return editor_.copy_attributes(id, model, present.xattrs);
}

Status TreeRestore::add(const fs::Place& place, const Entry& wanted, const std::string& path) {
  TRY(access_.require_readable(records_, wanted, path));
  const std::pair source(wanted.inode.id, wanted.inode.content);
  if (const auto twin = linked_.find(source); twin != linked_.end())
    return editor_.link(twin->second, place);

  const Entry model = TRY(model_of(wanted, TRY(fs::load_inode(records_, place.directory))));
  const InodeId id = TRY(editor_.add(place, model.inode, model.xattrs));
  if (!wanted.is_directory()) {
    linked_[source] = id;  // Its count of names may be from after the others were removed.
    return {};
  }
  TRY(for_each_pair(records_, nullptr, &wanted, path,
                    [&](const Entry*, const Entry* child, const std::string& name) -> Status {
                      if (skips(child)) return {};
                      const std::string child_path = join_path(path, name);
                      TRY(note({Kind::added, child->is_directory() ? child_path + "/" : child_path,
                                0, child->inode.size}));
                      return add({id, name}, *child, child_path);
                    }));
  return editor_.copy_attributes(id, model.inode, model.xattrs);
}

// The entry with the attributes that `cp -a` by the caller would give it.
Result<Entry> TreeRestore::model_of(const Entry& wanted, const fs::Inode& directory) const {
  Entry model{TRY(narrowed(records_, wanted)), wanted.xattrs};
  fs::Inode& inode = model.inode;
  model.xattrs.erase("security.capability");
  if (access_.is_root()) return model;
  if (S_ISBLK(inode.mode) || S_ISCHR(inode.mode))
    return fail(Errc::denied, "only root may make devices");
  if (!wanted.is_directory()) inode.mode &= ~static_cast<mode_t>(S_ISUID | S_ISGID);
  if (inode.uid != access_.uid())
    inode.gid = (directory.mode & S_ISGID) != 0 ? directory.gid : access_.gid();
  inode.uid = access_.uid();
  std::erase_if(model.xattrs, [](const auto& xattr) { return !xattr.first.starts_with("user."); });
  return model;
}

bool TreeRestore::skips(const Entry* wanted) const {
  return skips_unreadable_ && wanted != nullptr &&
         access_.require_readable(records_, *wanted, "").is(Errc::denied);
}

Status TreeRestore::note(Difference difference) {
  difference.path = fs::abridged(difference.path);
  changes_.push_back(std::move(difference));
  if (changes_.size() <= kMaxEditedEntries) return {};
  return fail(Errc::invalid,
              "that would change more than {} entries at once; take one subdirectory at a time",
              kMaxEditedEntries);
}

Result<std::vector<Entry>> entries_along(kv::Reader& reader, const Access& access,
                                         const Entry& root, const Path& path) {
  std::vector<Entry> along = {root};
  for (const std::string& name : path) {
    TRY(access.require_readable(reader, along.back(), first_names(path, along.size() - 1)));
    std::optional<Entry> child = TRY(child_of(reader, along.back(), name));
    if (child && !TRY(access.may_see(reader, *child)))
      TRY(access.require_readable(reader, *child, ""));
    if (!child) {
      return fail(
          Errc::not_found,
          "that version or snapshot has no {}; give a path from the directory, as in its .ckptfs",
          printable(path_text(path)));
    }
    along.push_back(std::move(*child));
  }
  return along;
}

Status run_edit(fs::LiveFilesystem& live, kv::Engine& engine, bool dry_run,
                const std::function<Status(fs::Editor&)>& body) {
  bool rehearsed = false;
  Status edited = live.edit([&](fs::Editor& editor) -> Status {
    TRY(body(editor));
    rehearsed = dry_run;
    return dry_run ? fail(Errc::cancelled, "a dry run") : Status();
  });
  if (rehearsed) return {};
  TRY(std::move(edited));
  return engine.sync();
}

}  // namespace ckptfs::history
