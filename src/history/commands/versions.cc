// The commands that list versions, prune them, and set the retention policy.

#include "ckptfs/fs/depth.h"
#include "ckptfs/fs/walk.h"
#include "ckptfs/history/ancestry.h"
#include "ckptfs/history/request_context.h"
#include "ckptfs/history/versioner.h"
#include "history/versions/retention.h"

namespace ckptfs::history {
namespace {

// Delays expiry, so that the user can see what a new policy would drop, and revert it.
constexpr uint64_t kPolicyDelaySeconds = 60;

Status schedule_expiries(const RequestContext& command, InodeId top) {
  const uint64_t time = command.now().seconds + kPolicyDelaySeconds;
  return fs::walk(command.engine, top, [&](const std::string&, const fs::Inode& inode) -> Status {
    if (!inode.is_directory()) return {};
    return command.engine.transact([&](kv::Transaction& transaction) -> Status {
      Head head = TRY(load_head(transaction, inode.id));
      if (head.expires_at <= time) return {};
      set_expiry(transaction, inode.id, head, time);
      save_head(transaction, inode.id, head);
      return {};
    });
  });
}

}  // namespace

Result<std::vector<VersionInfo>> list_versions(const Request& request) {
  const RequestContext command(request);
  const InodeId directory = TRY(command.live_directory()).inode.id;
  std::vector<VersionInfo> all;
  for (const VersionRecord& record :
       TRY(list_records(command.engine, kv::Table::version, directory))) {
    all.push_back(info_of(record));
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
    for (const VersionRecord& record :
         TRY(command.expiry.expire(inode.id, policy, all, request.dry_run)))
      dropped(info_of(record, fs::abridged(path)));
    return {};
  }));
  return command.engine.sync();
}

Result<PolicyReport> set_policy(const Request& request, const PolicyFields& fields, bool inherit) {
  const RequestContext command(request);
  const bool changes = inherit || fields != PolicyFields();
  const fs::Inode directory =
      TRY(changes ? command.own_directory() : command.live_directory()).inode;
  if (fields.keep_last > Policy::kMaxKeepLast) {
    return fail(Errc::invalid, "a directory keeps at most {} versions", Policy::kMaxKeepLast);
  }
  PolicyReport report;
  TRY(command.engine.transact([&](kv::Transaction& transaction) -> Status {
    PolicyFields& own = report.own =
        inherit ? PolicyFields() : TRY(load_policy(transaction, directory.id));
    if (fields.keep_last) own.keep_last = fields.keep_last;
    if (fields.keep_within) own.keep_within = fields.keep_within;
    if (fields.max_age) own.max_age = fields.max_age;
    if (fields.auto_heal) own.auto_heal = fields.auto_heal;
    report.effective = TRY(Ancestry(transaction).inherited_policy(directory.id)).with(own);
    if (changes && !request.dry_run) save_policy(transaction, directory.id, own);
    return {};
  }));
  if (!changes || request.dry_run) return report;
  TRY(schedule_expiries(command, directory.id));
  TRY(command.engine.sync());
  return report;
}

}  // namespace ckptfs::history
