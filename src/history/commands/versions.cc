// The commands that list versions and prune them.

#include "ckptfs/fs/depth.h"
#include "ckptfs/fs/walk.h"
#include "ckptfs/history/ancestry.h"
#include "ckptfs/history/request_context.h"
#include "ckptfs/history/versioner.h"
#include "history/retention/expiry.h"

namespace ckptfs::history {

Result<std::vector<VersionInfo>> list_versions(const Request& request) {
  const RequestContext command(request);
  const InodeId directory = TRY(command.live_directory()).inode.id;
  std::vector<VersionInfo> all;
  for (const VersionRecord& record :
       TRY(list_records(command.engine, kv::Table::version, directory))) {
    all.push_back(TRY(command.info_of(record)));
  }
  return all;
}

Status prune(const Request& request, bool all,
             const std::function<void(const VersionInfo&)>& dropped) {
  const RequestContext command(request);
  const InodeId top = TRY(command.own_directory()).inode.id;
  Ancestry ancestry(command.engine);
  Subtrees closed(ancestry, [&](InodeId id) {
    const Result<fs::Inode> inode = fs::load_inode(command.engine, id);
    return !inode || !command.access.require(*inode, X_OK, "");
  });
  const auto may_prune = [&](const fs::Inode& directory) {
    return command.access.owns(directory) &&
           (directory.id == top || !closed.contain(directory.id).value_or(true));
  };
  if (all && !request.dry_run) {
    // Update the heads first, or files just deleted would stay in a head or enter a new version.
    TRY(command.live.commit_closed_files());
    VersionPlan heads{.heads_only = {top}};
    for (InodeId id : TRY(changed_below(command.engine, top))) {
      const Result<fs::Inode> inode = fs::load_inode(command.engine, id);
      if (!inode || inode->names == 0 || may_prune(*inode)) heads.heads_only.insert(id);
    }
    TRY(command.versioner.make(heads));
  }
  TRY(fs::walk(command.engine, top, [&](const std::string& path, const fs::Inode& inode) -> Status {
    TRY(request.progress.keep_going());
    if (!inode.is_directory() || !may_prune(inode)) return {};
    const Policy policy = TRY(ancestry.policy(inode.id));
    const auto occasion = all ? Expiry::Occasion::clearing : Expiry::Occasion::request;
    for (const VersionRecord& record :
         TRY(command.expiry.expire(inode.id, policy, occasion, request.dry_run))) {
      if (!record.removal || !record.removal->fleeting)
        dropped(TRY(command.info_of(record, fs::abridged(path))));
    }
    return {};
  }));
  return command.engine.sync();
}

}  // namespace ckptfs::history
