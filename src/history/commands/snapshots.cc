#include <map>
#include <set>

#include "ckptfs/base/units.h"
#include "ckptfs/history/request_context.h"
#include "ckptfs/history/versioner.h"
#include "history/retention/clock.h"

namespace ckptfs::history {
namespace {

Status check_name(const std::string& name) {
  if (name.find_first_not_of("0123456789") == std::string::npos || name == "latest") {
    return fail(Errc::invalid, "'{}' would be taken for a version; choose another name", name);
  }
  if (name.size() > fs::kMaxNameLength || name == "." || name == ".." ||
      name.find_first_of(std::string_view("/\0", 2)) != std::string::npos) {
    return fail(Errc::invalid, "a snapshot's name must be valid as a file's, with no slash");
  }
  return {};
}

// Remembers the names of each directory's snapshots, which depend on one another.
class Locations {
 public:
  explicit Locations(kv::Reader& reader) : reader_(reader), ancestry_(reader) {}

  Result<std::string> of(const VersionRecord& snapshot) {
    if (listed_.insert(snapshot.directory).second) {
      const auto all = TRY(list_records(reader_, kv::Table::snapshot, snapshot.directory));
      const std::vector<std::string> names = listed_names(all);
      for (size_t i = 0; i < all.size(); ++i) names_[key_for(all[i])] = names[i];
    }
    const Path path = TRY(ancestry_.path(fs::kRoot, snapshot.directory)).value_or(Path());
    return join_path(path_text(path),
                     fmt::format("{}/snapshots/{}", fs::kReservedName, names_[key_for(snapshot)]));
  }

 private:
  using Key = std::tuple<InodeId, std::string, std::string, uint64_t>;
  static Key key_for(const VersionRecord& one) {
    return {one.directory, one.path, one.name, one.number};
  }

  kv::Reader& reader_;
  Ancestry ancestry_;
  std::set<InodeId> listed_;
  std::map<Key, std::string> names_;
};

Result<VersionInfo> describe_snapshot(const RequestContext& command, Locations& locations,
                                      const VersionRecord& snapshot, const std::string& path) {
  VersionInfo info = TRY(command.info_of(snapshot, path));
  info.location = TRY(locations.of(snapshot));
  if (snapshot.path.empty()) return info;
  const auto now = TRY(fs::find_entry(command.engine, {snapshot.directory, snapshot.path}));
  info.is_removed = snapshot.root.is_directory() || !now;
  if (path.empty()) info.path = ".";
  return info;
}

// The state of a file, or of a directory with all below it, in this transaction.
Result<Entry> capture(const RequestContext& command, kv::Transaction& transaction,
                      const fs::Inode& inode) {
  if (inode.is_directory())
    return TRY(command.versioner.capture(transaction, inode.id, Reason::snapshot)).root;
  Entry file = TRY(live_entry(transaction, inode.id));
  file.inode.place = inode.place;
  return file;
}

}  // namespace

Result<std::vector<VersionInfo>> list_snapshots(const Request& request) {
  const RequestContext command(request);
  TRY(command.sort_removals());  // Keep-every makes snapshots of some.
  Locations locations(command.engine);
  std::vector<VersionInfo> all;
  for (const auto& [path, record] : TRY(command.snapshots()))
    all.push_back(TRY(describe_snapshot(command, locations, record, path)));
  if (all.empty()) TRY(command.entry());
  return all;
}

Result<VersionInfo> create_snapshot(const Request& request, const std::string& name) {
  const RequestContext command(request);
  TRY(check_name(name));
  TRY(command.live.commit_closed_files());
  const Entry subject = TRY(command.entry());
  const fs::Inode& inode = subject.inode;
  const bool of_file = subject.live && !subject.is_directory();
  if (of_file) {
    if (!command.access.owns(inode))
      return fail(Errc::denied, "only the file's owner (user {}) or root may snapshot it",
                  inode.uid);
    if (command.live.writing(inode.id) == fs::Writing::unfinished)
      return fail(Errc::busy, "{} is being written; try again once it is closed",
                  printable(subject.name()));
  } else {
    TRY(command.own_directory());
    TRY(command.versioner.make_all_below(inode.id, Reason::snapshot));
  }
  VersionRecord snapshot{.table = kv::Table::snapshot,
                         .directory = of_file ? inode.place.directory : inode.id,
                         .number = inode.id.value,
                         .path = of_file ? subject.name() : "",
                         .name = name,
                         .time = command.clock.stamp(),
                         .reason = Reason::snapshot};
  TRY(command.engine.transact([&](kv::Transaction& transaction) -> Status {
    for (const VersionRecord& other :
         TRY(list_records(transaction, kv::Table::snapshot, snapshot.directory))) {
      if (other.name != name || other.path != snapshot.path) continue;
      return fail(Errc::exists, "there is a snapshot '{}' already; delete it first",
                  printable(name));
    }
    snapshot.root = TRY(capture(command, transaction, inode));
    if (snapshot.root.inode.names == 0) return fail(Errc::not_found, "it has been removed");
    return add_record(transaction, snapshot);
  }));
  TRY(command.engine.sync());
  Locations locations(command.engine);
  return describe_snapshot(command, locations,
                           TRY(reload(command.engine, snapshot)).value_or(snapshot), "");
}

Result<VersionInfo> delete_snapshot(const Request& request, const std::string& name) {
  const RequestContext command(request);
  kv::Engine& engine = command.engine;
  const VersionRecord snapshot = TRY(command.snapshot(name));
  TRY(command.access.require_owner(snapshot.path.empty()
                                       ? TRY(fs::load_inode(engine, snapshot.directory))
                                       : snapshot.root.inode));
  Result<VersionInfo> info = command.info_of(snapshot);
  if (request.dry_run) return info;
  TRY(engine.transact(
      [&](kv::Transaction& transaction) { return drop_record(transaction, snapshot); }));
  TRY(engine.sync());
  return info;
}

}  // namespace ckptfs::history
