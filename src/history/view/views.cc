#include "views.h"

#include <algorithm>

#include "ckptfs/history/access.h"
#include "ckptfs/history/records.h"
#include "ckptfs/history/tree.h"

namespace ckptfs::history {
namespace {

Failure no_such_entry() { return fail(Errc::not_found, "no such file or directory"); }

Entry folder_entry(InodeId directory, std::string_view name) {
  Entry entry{{.id = directory, .mode = S_IFDIR}};
  entry.inode.place.name = name;
  return entry;
}

}  // namespace

// `made` tells apart two things that had one name, such as a snapshot that was made again.
Views::View Views::make_view(InodeId parent, Kind kind, Entry entry, Timestamp made) {
  const std::string identity =
      WireWriter().fixed64(parent.value).time(made).raw(entry.name()).take();
  return {{fast_hash(bytes_of(identity)) % kViewBit | kViewBit},
          identity,
          parent,
          kind,
          std::move(entry)};
}

InodeId Views::number_of(const View& view) const {
  if (const auto known = numbers_.find(view.identity); known != numbers_.end())
    return known->second;
  InodeId id = view.id;
  while (held_.contains(id)) id = {(id.value + 1) % kViewBit | kViewBit};
  return id;
}

Result<Views::View> Views::find(InodeId id) {
  Lock lock(mutex_);
  const auto found = held_.find(id);
  if (found == held_.end()) return no_such_entry();
  return found->second.view;
}

Result<std::vector<Views::View>> Views::folder_contents(const View& folder) {
  const InodeId directory = folder.entry.inode.id;
  if (folder.kind == Kind::top) {
    return std::vector{
        make_view(folder.id, Kind::versions, folder_entry(directory, "versions")),
        make_view(folder.id, Kind::snapshots, folder_entry(directory, "snapshots")),
        make_view(folder.id, Kind::interrupted, folder_entry(directory, "interrupted")),
        make_view(folder.id, Kind::healed, folder_entry(directory, "healed"))};
  }
  const kv::Table table = folder.kind == Kind::versions    ? kv::Table::version
                          : folder.kind == Kind::snapshots ? kv::Table::snapshot
                          : folder.kind == Kind::healed    ? kv::Table::set_aside
                                                           : kv::Table::interrupted;
  std::vector<View> views;
  Timestamp newest;
  for (VersionRecord& record : TRY(list_records(reader_, table, directory))) {
    if (!record.path.empty()) continue;
    record.root.inode.place.name = record.listed_name();
    views.push_back(
        make_view(folder.id, Kind::recorded, std::move(record.root), newest = record.time));
  }
  if (folder.kind == Kind::versions && !views.empty()) {
    const fs::Inode& root = views.back().entry.inode;
    Entry link{{{}, S_IFLNK | ACCESSPERMS, root.uid, root.gid, newest, newest, newest}};
    link.inode.place.name = "latest";
    link.inode.symlink_target = root.place.name;
    views.push_back(make_view(folder.id, Kind::recorded, std::move(link), newest));
  }
  return views;
}

Result<Views::View> Views::child(const fs::Place& place) {
  if (!is_view(place.directory)) {
    return make_view(place.directory, Kind::top, folder_entry(place.directory, place.name));
  }
  const View parent = TRY(find(place.directory));
  if (parent.kind == Kind::recorded) {
    std::optional<Entry> entry = TRY(find_in(reader_, parent.entry.tree, place.name));
    if (!entry) return no_such_entry();
    return make_view(parent.id, Kind::recorded, std::move(*entry));
  }
  for (View& view : TRY(folder_contents(parent))) {
    if (view.entry.name() == place.name) return std::move(view);
  }
  return no_such_entry();
}

Result<fs::Attributes> Views::attributes_of(const View& view) {
  fs::Inode inode;
  if (view.kind == Kind::recorded) {
    inode = TRY(narrowed(reader_, view.entry));
  } else {
    inode = TRY(fs::load_inode(reader_, view.entry.inode.id));
    inode.mode &= S_IFMT | 0555;
  }
  fs::Attributes attributes = inode.attributes();
  attributes.id = view.id;
  attributes.links = 1;  // For a directory, this tells tools that the count is not kept.
  attributes.cacheable = false;
  return attributes;
}

Result<fs::Attributes> Views::lookup(const fs::Place& place) {
  View view = TRY(child(place));
  fs::Attributes attributes = TRY(attributes_of(view));
  Lock lock(mutex_);
  attributes.id = view.id = number_of(view);
  numbers_[view.identity] = view.id;
  Held& held = held_[view.id];
  held.view = std::move(view);
  ++held.lookups;
  return attributes;
}

void Views::remember(InodeId id) {
  Lock lock(mutex_);
  Held& held = held_.at(id);
  CHECK(held.lookups > 0);
  --held.lookups;
  ++held.holds;
}

void Views::forget(InodeId id, uint64_t times) {
  Lock lock(mutex_);
  const auto found = held_.find(id);
  if (found == held_.end()) return;
  found->second.holds -= std::min(times, found->second.holds);
  if (found->second.holds + found->second.lookups > 0) return;
  numbers_.erase(found->second.view.identity);
  held_.erase(found);
}

Result<fs::Attributes> Views::attributes(InodeId id) { return attributes_of(TRY(find(id))); }

Result<std::vector<fs::DirectoryEntry>> Views::list(InodeId id, uint64_t cookie, size_t limit) {
  const View directory = TRY(find(id));
  std::vector<View> views;
  if (directory.kind == Kind::recorded) {
    for (Entry& entry : TRY(list_in(reader_, directory.entry.tree, cookie, limit))) {
      views.push_back(make_view(id, Kind::recorded, std::move(entry)));
    }
  } else {
    views = TRY(folder_contents(directory));
  }
  std::vector<fs::DirectoryEntry> entries = {{".", id, S_IFDIR, 1},
                                             {"..", directory.parent, S_IFDIR, 2}};
  for (const View& view : views) {
    Lock lock(mutex_);
    const std::string& name = view.entry.name();
    entries.push_back({name, number_of(view), view.entry.inode.mode & S_IFMT, fs::cookie_of(name)});
  }
  std::erase_if(entries, [&](const auto& entry) { return entry.cookie <= cookie; });
  std::sort(entries.begin(), entries.end(), [](auto& a, auto& b) { return a.cookie < b.cookie; });
  entries.resize(std::min(entries.size(), limit));
  return entries;
}

Result<Entry> Views::entry(InodeId id) {
  View view = TRY(find(id));
  if (view.kind == Kind::recorded) return std::move(view.entry);
  return fail(Errc::invalid, "name one version or snapshot, not the folder that lists them");
}

}  // namespace ckptfs::history
