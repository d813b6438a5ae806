#include "ckptfs/history/request_context.h"

#include <algorithm>
#include <charconv>

#include "ckptfs/base/units.h"
#include "ckptfs/history/ancestry.h"
#include "history/view/views.h"

namespace ckptfs::history {

RequestContext::RequestContext(const Request& asked)
    : request(asked),
      access(asked.caller, *asked.history.settings_.processes),
      engine(asked.history.backing_.engine),
      store(asked.history.backing_.store),
      live(asked.history.backing_.live),
      versioner(asked.history.versioner()),
      expiry(*asked.history.expiry_) {
  if (const Result<Entry> recorded = asked.history.views_->entry(asked.directory))
    pins_.push_back(asked.history.pins().pin(recorded->tree.id));
}

Result<Entry> RequestContext::entry() const {
  Entry entry =
      TRY(Views::is_view(request.directory) ? request.history.views_->entry(request.directory)
                                            : live_entry(engine, request.directory));
  for (const std::string& name : TRY(split_path(request.below))) {
    TRY(access.require_readable(engine, entry, ""));
    std::optional<Entry> child = TRY(child_of(engine, entry, name));
    if (!child)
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

Result<std::vector<std::pair<std::string, VersionRecord>>> RequestContext::snapshots() const {
  Ancestry ancestry(engine);
  std::optional<Path> wanted = TRY(ancestry.path(fs::kRoot, request.directory));
  if (!wanted) return fail(Errc::read_only, "only a live directory has snapshots");
  for (const std::string& name : TRY(split_path(request.below))) wanted->push_back(name);

  // A snapshot's path reveals names, so the caller must be able to read each directory on the way.
  Subtrees below(ancestry, request.directory);
  Subtrees unreadable(ancestry, [&](InodeId id) -> Result<bool> {
    if (!TRY(below.contain(id))) return false;
    const Result<fs::Inode> inode = fs::load_inode(engine, id);
    return !inode || !access.require(*inode, R_OK | X_OK, "");
  });
  std::vector<std::pair<std::string, VersionRecord>> found;
  TRY(for_each_record(engine, kv::Table::snapshot, [&](VersionRecord record) -> Status {
    Path path = TRY(ancestry.path(fs::kRoot, record.directory)).value_or(Path());
    for (const std::string& name : TRY(split_path(record.path))) path.push_back(name);
    if (path.size() < wanted->size() || !std::equal(wanted->begin(), wanted->end(), path.begin()))
      return {};
    if (record.path.empty() && path.size() > wanted->size()) return {};  // A live directory's own.
    const bool hidden = (TRY(below.contain(record.directory))
                             ? TRY(unreadable.contain(record.directory))
                             : !access.require_reachable(engine, record.directory)) ||
                        (!record.path.empty() && !access.require_readable(engine, record.root, ""));
    const auto rest = path.begin() + static_cast<ptrdiff_t>(wanted->size());
    if (!hidden) found.emplace_back(path_text(Path(rest, path.end())), std::move(record));
    return {};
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
  TreePin pin = TRY(request.history.pins().pin(record));
  if (!pin) return fail(Errc::not_found, "that version has been removed");
  pins_.push_back(std::move(pin));
  return record;
}

Result<VersionRecord> RequestContext::find(const std::string& reference) const {
  const bool numeric = reference.find_first_not_of("0123456789") == std::string::npos;
  if (!numeric && reference != "latest") return snapshot(reference);
  if (entry().is(Errc::not_found)) {
    return fail(Errc::not_found,
                "{0} does not exist, and its versions went with it. Its parent's hold it: see "
                "ckptfs versions PARENT, then ckptfs restore PARENT NUMBER --only {0}",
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

VersionInfo info_of(const VersionRecord& record, std::string path) {
  const Tree totals = record.root.is_directory()
                          ? record.root.tree
                          : Tree{.files = 1, .bytes = record.root.inode.size};
  return {record.listed_name(), std::move(path), record.time, std::string(describe(record.reason)),
          totals.files,         totals.bytes};
}

}  // namespace ckptfs::history
