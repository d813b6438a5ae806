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

constexpr std::string_view kHoldsFolder = "held";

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

Views::Views(kv::Reader& reader, Holds& holds, fs::Processes& processes, Handover& handover)
    : reader_(reader), holds_(holds), processes_(processes), handover_(handover) {
  for (const auto& [id, record] : handover.inherited(Handover::Table::view)) {
    WireReader in(record);
    Held held{{{id},
               std::string(in.text()),
               {in.varint()},
               std::string(in.text()),
               static_cast<Kind>(in.byte()),
               read_entry(in),
               in.byte() != 0,
               in.varint()},
              0,
              in.varint()};
    held.view.entry.is_versioned_directory = in.byte() != 0;
    if (held.view.kind == Kind::in_hold) {
      held.view.hold = in.varint();
      held.view.path = in.text();
    }
    if (!in.finished()) held.view.entry.snapshot_owner = in.varint32();
    if (!in.finished() || held.view.kind > Kind::in_hold) continue;
    numbers_[held.view.identity] = {id};
    held_[{id}] = std::move(held);
  }
}

void Views::save(const Held& held) {
  const View& view = held.view;
  const std::string key = Handover::key(Handover::Table::view, view.id.value);
  if (held.holds == 0) return handover_.remove(key);
  WireWriter out;
  out.text(view.identity)
      .varint(view.parent.value)
      .text(view.name)
      .byte(static_cast<uint8_t>(view.kind));
  write_entry(out, view.entry);
  out.byte(view.is_from_below ? 1 : 0).varint(view.cookie).varint(held.holds);
  out.byte(view.entry.is_versioned_directory ? 1 : 0);
  if (view.kind == Kind::in_hold) out.varint(view.hold).text(view.path);
  if (view.entry.snapshot_owner) out.varint(*view.entry.snapshot_owner);
  handover_.put(key, out.take());
}

// `made` tells apart two things that had one name, such as a snapshot that was made again.
Views::View Views::make_view(InodeId parent, Kind kind, Entry entry, Timestamp made) {
  const std::string name = entry.name();
  const std::string identity =
      WireWriter().fixed64(parent.value).time(made).raw(entry.name()).take();
  return {{fast_hash(bytes_of(identity)) % kViewBit | kViewBit},
          identity,
          parent,
          name,
          kind,
          std::move(entry),
          false,
          fs::cookie_of(name)};
}

Views::View Views::view_of(InodeId folder, VersionRecord record, const std::string& name) {
  const fs::Place place = record.root.inode.place;
  record.root.inode.place.name = name;
  View view = make_view(folder, Kind::recorded, std::move(record.root), record.time);
  // A file's permissions follow what has its old name now.
  if (!view.entry.is_directory()) view.entry.inode.place = place;
  view.is_from_below = !record.removal && !record.path.empty();
  return view;
}

// The empty path is the hold's top.
Views::View Views::view_in(InodeId parent, const Hold& hold, const std::string& path) {
  Entry top{{{}, S_IFDIR | S_IRWXU, hold.owner, 0, hold.made, hold.made, hold.made}};
  top.inode.place.name = std::to_string(hold.number);
  View view =
      make_view(parent, Kind::in_hold, path.empty() ? top : hold.entries.at(path), hold.made);
  view.hold = hold.number;
  view.path = path;
  return view;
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
  View view = TRY(find(id));
  if (view.kind == Kind::in_hold && !holds_.find(view.hold)) return no_such_entry();
  if (view.kind != Kind::recorded || !load_node(reader_, view.entry.tree).is(Errc::not_found))
    return view;
  View current = TRY(child({view.parent, view.name}));
  if (current.identity != view.identity) return no_such_entry();
  current.id = id;
  Lock lock(mutex_);
  if (const auto held = held_.find(id); held != held_.end()) held->second.view = current;
  return current;
}

Access Views::access_of(const fs::Caller& caller) const {
  return caller.uid == 0 ? Access() : Access(caller, processes_);
}

Result<bool> Views::shows(const View& view, const Access& access) {
  if (view.kind == Kind::in_hold && view.path.empty()) return access.owns(view.entry.inode);
  if (view.kind != Kind::recorded) return true;
  if (view.is_from_below) return access.require_readable(reader_, view.entry, "").has_value();
  return access.may_see(reader_, view.entry);
}

// The first `limit` from a number on, which is each one's cookie. One that is not ready has no
// name.
Result<std::vector<Views::View>> Views::removals_in(const View& folder, uint64_t begin,
                                                    size_t limit) {
  std::vector<View> views;
  for (const Table table : kRemovalTables) {
    for (const VersionRecord& record :
         TRY(scan_records(reader_, table, folder.entry.inode.id, limit, begin))) {
      const bool ready = !record.removal->fleeting && !record.removal->unassembled;
      views.push_back(view_of(folder.id, record, ready ? record.listed_name() : ""));
      views.back().cookie = record.number;
    }
  }
  std::ranges::sort(views, {}, &View::cookie);
  views.resize(std::min(views.size(), limit));
  return views;
}

Result<std::vector<Views::View>> Views::folder_contents(const View& folder) {
  const InodeId directory = folder.entry.inode.id;
  std::vector<View> views;
  if (folder.kind == Kind::holds_folder || folder.kind == Kind::in_hold)
    return hold_contents(folder);
  if (folder.kind == Kind::top) {
    if (!holds_.listed_in(directory).empty())
      views.push_back(
          make_view(folder.id, Kind::holds_folder, folder_entry(directory, kHoldsFolder)));
    for (const auto& [name, table] : kFolders)
      views.push_back(make_view(folder.id, Kind::folder, folder_entry(directory, name)));
    return views;
  }
  const Table table = table_of(folder.entry);

  std::vector<VersionRecord> records = TRY(list_records(reader_, table, directory));
  const auto names = table == Table::snapshot ? listed_names(records) : std::vector<std::string>();
  Timestamp newest;
  for (const VersionRecord& record : records) {
    newest = record.time;
    views.push_back(
        view_of(folder.id, record, names.empty() ? record.listed_name() : names[views.size()]));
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

std::vector<Views::View> Views::hold_contents(const View& directory) {
  std::vector<View> views;
  if (directory.kind == Kind::holds_folder) {
    for (const HoldPtr& hold : holds_.listed_in(directory.entry.inode.id))
      views.push_back(view_in(directory.id, *hold, ""));
  } else if (const HoldPtr hold = holds_.find(directory.hold)) {
    const std::string prefix = directory.path.empty() ? "" : directory.path + "/";
    for (auto at = hold->entries.lower_bound(prefix);
         at != hold->entries.end() && at->first.starts_with(prefix); ++at) {
      if (at->first.find('/', prefix.size()) == std::string::npos)
        views.push_back(view_in(directory.id, *hold, at->first));
    }
  }
  return views;
}

Result<Views::View> Views::child_in_hold(const View& directory, const std::string& name) {
  const bool is_top = directory.kind == Kind::holds_folder;
  uint64_t number = directory.hold;
  if (is_top) std::from_chars(name.data(), name.data() + name.size(), number);
  const HoldPtr hold = holds_.find(number);
  const std::string path = is_top ? "" : join_path(directory.path, name);
  if (!hold || (is_top ? name != std::to_string(number) : !hold->entries.contains(path)))
    return no_such_entry();
  return view_in(directory.id, *hold, path);
}

Result<Views::View> Views::child(const fs::Place& place) {
  if (!is_view(place.directory)) {
    return make_view(place.directory, Kind::top, folder_entry(place.directory, place.name));
  }
  const View parent = TRY(find_current(place.directory));
  if (parent.kind == Kind::top && place.name == kHoldsFolder)
    return make_view(parent.id, Kind::holds_folder,
                     folder_entry(parent.entry.inode.id, place.name));
  if (parent.kind == Kind::holds_folder || parent.kind == Kind::in_hold)
    return child_in_hold(parent, place.name);
  if (parent.kind == Kind::recorded) {
    std::optional<Entry> entry = TRY(child_of(reader_, parent.entry, place.name));
    if (!entry) return no_such_entry();
    return make_view(parent.id, Kind::recorded, std::move(*entry));
  }
  uint64_t number = 0;
  std::from_chars(place.name.data(), place.name.data() + place.name.size(), number);
  const bool by_number = parent.kind == Kind::folder && table_of(parent.entry) == Table::trash;
  for (View& view : TRY(by_number ? removals_in(parent, number, kRemovalTables.size())
                                  : folder_contents(parent))) {
    if (view.name == place.name) return std::move(view);
  }
  return no_such_entry();
}

Result<fs::Attributes> Views::attributes_of(const View& view) {
  fs::Inode inode;
  if (view.has_entry()) {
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
  if (!TRY(shows(view, access_of(caller)))) return no_such_entry();
  return note_lookup(std::move(view));
}

Result<fs::Attributes> Views::freeze(Entry file) {
  const InodeId directory = file.inode.place.directory;
  const Timestamp changed = file.inode.changed;
  return note_lookup(make_view(directory, Kind::recorded, std::move(file), changed));
}

Result<fs::Attributes> Views::note_lookup(View view) {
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
  save(held);
}

void Views::forget(InodeId id, uint64_t times) {
  Lock lock(mutex_);
  const auto found = held_.find(id);
  if (found == held_.end()) return;
  found->second.holds -= std::min(times, found->second.holds);
  save(found->second);
  if (found->second.holds + found->second.lookups > 0) return;
  numbers_.erase(found->second.view.identity);
  held_.erase(found);
}

Result<fs::Attributes> Views::attributes(InodeId id) { return attributes_of(TRY(find(id))); }

Result<std::vector<fs::DirectoryEntry>> Views::list(InodeId id, uint64_t cookie, size_t limit,
                                                    const fs::Caller& caller) {
  const View directory = TRY(find_current(id));
  std::vector<View> views;
  const Access access = access_of(caller);
  const bool of_removals =
      directory.kind == Kind::folder && table_of(directory.entry) == Table::trash;
  const bool paged = of_removals || directory.kind == Kind::recorded;
  for (uint64_t after = cookie, count = limit; count == limit && views.size() < limit;) {
    std::vector<View> batch;
    if (of_removals) batch = TRY(removals_in(directory, after + 1, limit));
    if (!paged) batch = TRY(folder_contents(directory));
    for (Entry& entry : TRY(list_in(reader_, directory.entry.tree, after, limit))) {
      entry.snapshot_owner = directory.entry.snapshot_owner;
      batch.push_back(make_view(id, Kind::recorded, std::move(entry)));
    }
    count = paged ? batch.size() : 0;
    for (View& view : batch) {
      after = view.cookie;
      if (!view.name.empty() && TRY(shows(view, access))) views.push_back(std::move(view));
    }
  }
  std::vector<fs::DirectoryEntry> entries = {{".", id, S_IFDIR, 1},
                                             {"..", directory.parent, S_IFDIR, 2}};
  for (const View& view : views) {
    Lock lock(mutex_);
    entries.push_back({view.name, number_of(view), view.entry.inode.mode & S_IFMT, view.cookie});
  }
  std::erase_if(entries, [&](const auto& entry) { return entry.cookie <= cookie; });
  std::sort(entries.begin(), entries.end(), [](auto& a, auto& b) { return a.cookie < b.cookie; });
  entries.resize(std::min(entries.size(), limit));
  return entries;
}

Result<Entry> Views::entry_at(const fs::Place& place, const Access& access) {
  View view = TRY(child(place));
  if (view.kind != Kind::recorded || !TRY(shows(view, access))) return no_such_entry();
  return std::move(view.entry);
}

Result<Entry> Views::entry(InodeId id) {
  View view = TRY(find_current(id));
  if (view.kind == Kind::in_hold && view.entry.is_directory())
    return fail(Errc::unsupported,
                "that is held for ckptfs wait, and can only be read; use cp to keep it");
  if (view.has_entry()) return std::move(view.entry);
  return fail(Errc::invalid, "name one version or snapshot, not the folder that lists them");
}

}  // namespace ckptfs::history
