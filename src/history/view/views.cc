#include "views.h"

#include <algorithm>
#include <charconv>

#include "ckptfs/history/access.h"
#include "ckptfs/history/nodes.h"
#include "ckptfs/history/records.h"
#include "ckptfs/history/tree.h"

namespace ckptfs::history {
namespace {

using kv::Table;

constexpr std::array<std::pair<std::string_view, Table>, 5> kFolders = {{
    {"versions", Table::version},
    {"snapshots", Table::snapshot},
    {"interrupted", Table::interrupted},
    {"healed", Table::set_aside},
    {"removed", Table::trash},
}};

Table table_of(const Entry& folder) {
  return std::ranges::find(kFolders, folder.name(), [](auto& one) { return one.first; })->second;
}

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

// A version that has been thinned has another tree, and a program may be inside the old one.
Result<Views::View> Views::find_current(InodeId id) {
  const View view = TRY(find(id));
  if (view.kind != Kind::recorded || !load_node(reader_, view.entry.tree).is(Errc::not_found))
    return view;
  View current = TRY(child({view.parent, view.entry.name()}));
  if (current.identity != view.identity) return no_such_entry();
  current.id = id;
  Lock lock(mutex_);
  if (const auto held = held_.find(id); held != held_.end()) held->second.view = current;
  return current;
}

Result<bool> Views::shows(const View& view, const fs::Caller& caller) {
  if (view.kind != Kind::recorded || caller.uid == 0 || caller.uid == view.entry.inode.uid)
    return true;
  const Access access(caller, processes_);
  if (view.is_from_below) return access.require_readable(reader_, view.entry, "").has_value();
  return access.may_see(reader_, view.entry);
}

Result<std::vector<Views::View>> Views::removals_in(const View& folder, uint64_t begin,
                                                    uint64_t end) {
  std::vector<View> views;
  for (const Table table : kRemovalTables) {
    for (VersionRecord& record :
         TRY(scan_records(reader_, table, folder.entry.inode.id, SIZE_MAX, begin, end))) {
      if (record.removal->fleeting || record.removal->unassembled) continue;
      record.root.inode.place.name = record.listed_name();
      views.push_back(make_view(folder.id, Kind::recorded, std::move(record.root), record.time));
    }
  }
  return views;
}

Result<std::vector<Views::View>> Views::folder_contents(const View& folder) {
  const InodeId directory = folder.entry.inode.id;
  std::vector<View> views;
  if (folder.kind == Kind::top) {
    for (const auto& [name, table] : kFolders)
      views.push_back(make_view(folder.id, Kind::folder, folder_entry(directory, name)));
    return views;
  }
  const Table table = table_of(folder.entry);
  if (table == Table::trash) return removals_in(folder, 0, UINT64_MAX);
  std::vector<VersionRecord> records = TRY(list_records(reader_, table, directory));
  const auto names = table == Table::snapshot ? listed_names(records) : std::vector<std::string>();
  Timestamp newest;
  for (VersionRecord& record : records) {
    record.root.inode.place.name = names.empty() ? record.listed_name() : names[views.size()];
    views.push_back(
        make_view(folder.id, Kind::recorded, std::move(record.root), newest = record.time));
    views.back().is_from_below = !record.path.empty();
  }
  if (table == Table::version && !views.empty()) {
    const fs::Inode& root = views.back().entry.inode;
    Entry link{{{}, S_IFLNK | ACCESSPERMS, root.uid, root.gid, newest, newest, newest}};
    link.is_versioned_directory = true;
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
  const View parent = TRY(find_current(place.directory));
  if (parent.kind == Kind::recorded) {
    std::optional<Entry> entry = TRY(child_of(reader_, parent.entry, place.name));
    if (!entry) return no_such_entry();
    return make_view(parent.id, Kind::recorded, std::move(*entry));
  }
  uint64_t number = 0;
  std::from_chars(place.name.data(), place.name.data() + place.name.size(), number);
  const bool by_number = parent.kind == Kind::folder && table_of(parent.entry) == Table::trash;
  for (View& view :
       TRY(by_number ? removals_in(parent, number, number + 1) : folder_contents(parent))) {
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

Result<fs::Attributes> Views::lookup(const fs::Place& place, const fs::Caller& caller) {
  View view = TRY(child(place));
  if (!TRY(shows(view, caller))) return no_such_entry();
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

Result<std::vector<fs::DirectoryEntry>> Views::list(InodeId id, uint64_t cookie, size_t limit,
                                                    const fs::Caller& caller) {
  const View directory = TRY(find_current(id));
  std::vector<View> views;
  const auto add = [&](View view) -> Status {
    if (TRY(shows(view, caller))) views.push_back(std::move(view));
    return {};
  };
  if (directory.kind != Kind::recorded) {
    for (View& view : TRY(folder_contents(directory))) TRY(add(std::move(view)));
  }
  for (uint64_t after = cookie, count = limit; count == limit && views.size() < limit;) {
    std::vector<Entry> batch = TRY(list_in(reader_, directory.entry.tree, after, limit));
    count = batch.size();
    for (Entry& entry : batch) {
      after = fs::cookie_of(entry.name());
      entry.snapshot_owner = directory.entry.snapshot_owner;
      TRY(add(make_view(id, Kind::recorded, std::move(entry))));
    }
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
  View view = TRY(find_current(id));
  if (view.kind == Kind::recorded) return std::move(view.entry);
  return fail(Errc::invalid, "name one version or snapshot, not the folder that lists them");
}

}  // namespace ckptfs::history
