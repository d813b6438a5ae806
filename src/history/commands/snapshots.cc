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

Result<std::vector<Listed>> list_snapshots(const Request& request) {
  const Subject subject(request);
  std::vector<Listed> all;
  for (const auto& [path, kept] : TRY(subject.snapshots())) {
    all.push_back(listed(kept, path.empty() && !kept.path.empty() ? "." : path));
  }
  if (all.empty()) TRY(subject.live_directory());
  return all;
}

Result<Listed> create_snapshot(const Request& request, const std::string& name) {
  const Subject subject(request);
  Parts& parts = subject.parts;
  TRY(check_name(name));
  const InodeId directory = TRY(subject.own_directory()).inode.id;
  TRY(cut_all_below(parts, directory, Reason::snapshot));
  Kept snapshot{.table = kv::Table::snapshot,
                .directory = directory,
                .number = directory.value,
                .name = name,
                .time = parts.settings.clock(),
                .reason = Reason::snapshot};
  TRY(parts.engine.transact([&](kv::Transaction& transaction) -> Status {
    for (const Kept& other : TRY(list_kept(transaction, kv::Table::snapshot, directory))) {
      if (other.name != name || !other.path.empty()) continue;
      return fail(Errc::exists, "there is a snapshot '{}' already; delete it first",
                  printable(name));
    }
    snapshot.root = TRY(capture(parts, transaction, directory, Reason::snapshot)).root;
    if (snapshot.root.inode.names == 0)
      return fail(Errc::not_found, "the directory has been removed");
    return add_kept(transaction, snapshot);
  }));
  TRY(parts.engine.sync());
  return listed(snapshot);
}

Result<Listed> delete_snapshot(const Request& request, const std::string& name) {
  const Subject subject(request);
  kv::Engine& engine = subject.parts.engine;
  const Kept snapshot = TRY(subject.snapshot(name));
  TRY(subject.access.require_owner(snapshot.path.empty()
                                       ? TRY(fs::load_inode(engine, snapshot.directory))
                                       : snapshot.root.inode));
  if (request.dry_run) return listed(snapshot);
  TRY(engine.transact(
      [&](kv::Transaction& transaction) { return drop_kept(transaction, snapshot); }));
  TRY(engine.sync());
  return listed(snapshot);
}

}  // namespace ckptfs::history
