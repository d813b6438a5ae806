#include "ckptfs/base/units.h"
#include "ckptfs/history/request_context.h"
#include "ckptfs/history/versioner.h"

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

}  // namespace

Result<std::vector<VersionInfo>> list_snapshots(const Request& request) {
  const RequestContext command(request);
  std::vector<VersionInfo> all;
  for (const auto& [path, record] : TRY(command.snapshots())) {
    all.push_back(info_of(record, path.empty() && !record.path.empty() ? "." : path));
  }
  if (all.empty()) TRY(command.live_directory());
  return all;
}

Result<VersionInfo> create_snapshot(const Request& request, const std::string& name) {
  const RequestContext command(request);
  TRY(check_name(name));
  const InodeId directory = TRY(command.own_directory()).inode.id;
  TRY(command.versioner.make_all_below(directory, Reason::snapshot));
  VersionRecord snapshot{.table = kv::Table::snapshot,
                         .directory = directory,
                         .number = directory.value,
                         .name = name,
                         .time = command.now(),
                         .reason = Reason::snapshot};
  TRY(command.engine.transact([&](kv::Transaction& transaction) -> Status {
    for (const VersionRecord& other :
         TRY(list_records(transaction, kv::Table::snapshot, directory))) {
      if (other.name != name || !other.path.empty()) continue;
      return fail(Errc::exists, "there is a snapshot '{}' already; delete it first",
                  printable(name));
    }
    snapshot.root = TRY(command.versioner.capture(transaction, directory, Reason::snapshot)).root;
    if (snapshot.root.inode.names == 0)
      return fail(Errc::not_found, "the directory has been removed");
    return add_record(transaction, snapshot);
  }));
  TRY(command.engine.sync());
  return info_of(snapshot);
}

Result<VersionInfo> delete_snapshot(const Request& request, const std::string& name) {
  const RequestContext command(request);
  kv::Engine& engine = command.engine;
  const VersionRecord snapshot = TRY(command.snapshot(name));
  TRY(command.access.require_owner(snapshot.path.empty()
                                       ? TRY(fs::load_inode(engine, snapshot.directory))
                                       : snapshot.root.inode));
  if (request.dry_run) return info_of(snapshot);
  TRY(engine.transact(
      [&](kv::Transaction& transaction) { return drop_record(transaction, snapshot); }));
  TRY(engine.sync());
  return info_of(snapshot);
}

}  // namespace ckptfs::history
