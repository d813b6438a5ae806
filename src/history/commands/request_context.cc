#include "ckptfs/history/request_context.h"

#include <algorithm>
#include <charconv>

#include "ckptfs/base/units.h"
#include "ckptfs/fs/depth.h"
#include "ckptfs/fs/owner.h"
#include "ckptfs/history/ancestry.h"
#include "ckptfs/history/nodes.h"
#include "history/retention/trash.h"
#include "history/view/views.h"

namespace ckptfs::history {

RequestContext::RequestContext(const Request& asked)
    : request(asked),
      access(asked.caller, *asked.history.settings_.processes),
      engine(asked.history.backing_.engine),
      store(asked.history.backing_.store),
      live(asked.history.backing_.live),
      versioner(asked.history.versioner()),
      expiry(*asked.history.expiry_),
      clock(*asked.history.clock_),
      pins(asked.history.pins()),
      files(asked.history.files_) {
  if (const Result<Entry> recorded = asked.history.views_->entry(asked.directory))
    pins_.push_back(pins.pin(recorded->tree.id));
}

Result<Entry> RequestContext::entry() const {
  Views& views = *request.history.views_;
  Path below = TRY(split_path(request.below));
  Result<Entry> start = Views::is_view(request.directory) ? views.entry(request.directory)
                                                          : live_entry(engine, request.directory);
  // A file may lie right in a folder such as "snapshots", which has no entry itself.
  if (start.is(Errc::invalid) && !below.empty()) {
    start = views.entry_at({request.directory, below.front()}, access);
    below.erase(below.begin());
  }
  Entry entry = TRY(std::move(start));
  for (const std::string& name : below) {
    TRY(access.require_readable(engine, entry, ""));
    std::optional<Entry> child = TRY(child_of(engine, entry, name));
    if (!child || !TRY(access.may_see(engine, *child)))
      return fail(Errc::not_found, "{}: no such file or directory", printable(request.below));
    entry = std::move(*child);
  }
  TRY(access.require_readable(engine, entry, request.below));
  return entry;
}

Result<Entry> RequestContext::live_directory() const {
  Entry found = TRY(entry());
  if (!found.live)
    return fail(Errc::read_only, "that is a version or a snapshot, which has no history");
  if (!found.is_directory()) {
    return fail(Errc::not_directory, "{} is a file; name its directory", printable(found.name()));
  }
  return found;
}

Result<Entry> RequestContext::own_directory() const {
  Entry directory = TRY(live_directory());
  TRY(access.require_owner(directory.inode));
  return directory;
}

Result<Path> RequestContext::path_from_root() const {
  std::optional<Path> path = TRY(Ancestry(engine).path(fs::kRoot, request.directory));
  if (!path) return fail(Errc::read_only, "that is a version or a snapshot, which has no history");
  for (const std::string& name : TRY(split_path(request.below))) path->push_back(name);
  return std::move(*path);
}

Status RequestContext::for_each_around(kv::Table table, const VisitRecord& visit) const {
  Ancestry ancestry(engine);
  const Path wanted = TRY(path_from_root());
  // A record's path reveals names, so the caller must be able to read each directory on the way.
  Subtrees below(ancestry, request.directory);
  Subtrees unreadable(ancestry, [&](InodeId id) -> Result<bool> {
    if (!TRY(below.contain(id))) return false;
    const Result<fs::Inode> inode = fs::load_inode(engine, id);
    return !inode || !access.require(*inode, R_OK | X_OK, "");
  });
  return for_each_record(engine, table, [&](VersionRecord record) -> Status {
    std::optional<Path> path = TRY(ancestry.path(fs::kRoot, record.directory));
    if (!path) return {};
    for (const std::string& name : TRY(split_path(record.path))) path->push_back(name);
    if (!is_at_or_below(*path, wanted) && !is_at_or_below(wanted, *path)) return {};
    const bool hidden = (TRY(below.contain(record.directory))
                             ? TRY(unreadable.contain(record.directory))
                             : !access.require_reachable(engine, record.directory)) ||
                        (!record.path.empty() && !record.removal &&
                         !access.require_readable(engine, record.root, ""));
    return hidden ? Status() : visit(std::move(*path), std::move(record));
  });
}

Result<std::vector<std::pair<std::string, VersionRecord>>> RequestContext::snapshots() const {
  const size_t depth = TRY(path_from_root()).size();
  std::vector<std::pair<std::string, VersionRecord>> found;
  TRY(for_each_around(kv::Table::snapshot, [&](const Path& path, VersionRecord record) {
    if (path.size() >= depth)
      found.emplace_back(path_text(rest_of(path, depth)), std::move(record));
    return Status();
  }));
  std::sort(found.begin(), found.end(),
            [](auto& a, auto& b) { return a.second.time < b.second.time; });
  return found;
}

Result<VersionRecord> RequestContext::snapshot(const std::string& name) const {
  const auto all = TRY(snapshots());
  const auto newest = std::find_if(all.rbegin(), all.rend(), [&](const auto& one) {
    return one.first.empty() && one.second.name == name;
  });
  if (newest != all.rend()) return newest->second;
  if (entry().is(Errc::not_found)) {
    return fail(Errc::not_found,
                "{} does not exist, and left no snapshot '{}'; the order is DIR REF",
                printable(request.below), printable(name));
  }
  return fail(Errc::not_found,
              "there is no snapshot '{}' of that directory; see ckptfs snapshot list",
              printable(name));
}

Result<VersionRecord> RequestContext::resolve(const std::string& reference) {
  VersionRecord record = TRY(find(reference));
  TreePin pin = TRY(pins.pin(record));
  if (!pin) return fail(Errc::not_found, "that version has been removed");
  pins_.push_back(std::move(pin));
  return record;
}

Result<VersionRecord> RequestContext::find(const std::string& reference) const {
  const bool numeric = reference.find_first_not_of("0123456789") == std::string::npos;
  if (!numeric && reference != "latest") return snapshot(reference);
  if (entry().is(Errc::not_found)) {
    return fail(Errc::not_found,
                "{0} does not exist, and its versions went with it. See ckptfs undelete, or "
                "ckptfs versions PARENT and then ckptfs restore PARENT NUMBER --only {0}",
                printable(request.below));
  }
  const InodeId directory = TRY(live_directory()).inode.id;
  uint64_t number = 0;
  std::from_chars(reference.data(), reference.data() + reference.size(), number);
  std::optional<VersionRecord> version =
      TRY(numeric ? find_record(engine, kv::Table::version, directory, number)
                  : newest_version(engine, directory));
  if (version) return std::move(*version);
  if (!numeric) return fail(Errc::not_found, "that directory has no versions yet");
  return fail(Errc::not_found, "there is no version {} of that directory; see ckptfs versions",
              reference);
}

Status RequestContext::check_target(kv::Reader& records, const fs::Place& target) const {
  if (Views::is_view(target.directory)) return fail(Errc::read_only, "history is read-only");
  TRY(access.require_reachable(records, target.directory));
  if (!TRY(fs::find_entry(records, target))) return {};
  return fail(Errc::exists, "{} exists already; choose a new name", printable(target.name));
}

Status RequestContext::sort_removals() const {
  return request.read_only ? Status() : request.history.trash_->sort_everywhere();
}

Result<VersionInfo> RequestContext::info_of(const VersionRecord& record, std::string path) const {
  const Tree totals = TRY(readable_totals(record.root));
  return VersionInfo{
      record.listed_name(), std::move(path), record.time,  std::string(describe(record.reason)),
      totals.files,         totals.bytes,    record.table, record.root.tree.has_gaps};
}

Result<Tree> RequestContext::readable_totals(const Entry& entry) const {
  if (fs::owns_the_store(access.uid())) return totals_of(entry, files);
  if (!access.require_readable(engine, entry, "")) return Tree();
  return entry.is_directory() ? readable_totals(entry, entry.tree, 0) : totals_of(entry, files);
}

Result<Tree> RequestContext::readable_totals(const Entry& directory, const Tree& node,
                                             size_t depth) const {
  TRY(request.progress.keep_going());
  const auto [known, first] = readable_.try_emplace({node.id, directory.snapshot_owner});
  Tree& totals = known->second;
  if (!first || depth > fs::kMaxDepth) return totals;
  const auto add = [&](const Tree& part) {
    totals.files += part.files;
    totals.bytes += part.bytes;
  };
  Node loaded = load_node(engine, node).value_or(Node());  // It may just have been freed.
  for (const Tree& child : loaded.children) add(TRY(readable_totals(directory, child, depth)));
  for (Entry& entry : loaded.entries) {
    entry.snapshot_owner = directory.snapshot_owner;
    if (is_gap(entry) || !access.require_readable(engine, entry, "")) continue;
    add(entry.is_directory() ? TRY(readable_totals(entry, entry.tree, depth + 1))
                             : totals_of(entry, files));
  }
  return totals;
}

}  // namespace ckptfs::history
