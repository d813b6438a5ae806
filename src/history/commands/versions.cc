// The commands that list versions and say which are kept.

#include "ckptfs/fs/depth.h"
#include "ckptfs/fs/walk.h"
#include "ckptfs/history/ancestry.h"
#include "ckptfs/history/request_context.h"
#include "ckptfs/history/versioner.h"
#include "history/versions/retention.h"

namespace ckptfs::history {
namespace {

// Time to see what a new policy would drop, and to take it back.
constexpr uint64_t kPolicyDelaySeconds = 60;

Status schedule_reviews(Parts& parts, InodeId top) {
  const uint64_t time = parts.settings.clock().seconds + kPolicyDelaySeconds;
  return fs::walk(parts.engine, top, [&](const std::string&, const fs::Inode& inode) -> Status {
    if (!inode.is_directory()) return {};
    return parts.engine.transact([&](kv::Transaction& transaction) -> Status {
      Head head = TRY(load_head(transaction, inode.id));
      if (head.review_at <= time) return {};
      set_review(transaction, inode.id, head, time);
      save_head(transaction, inode.id, head);
      return {};
    });
  });
}

}  // namespace

Result<std::vector<Listed>> list_versions(const Request& request) {
  const Subject subject(request);
  const InodeId directory = TRY(subject.live_directory()).inode.id;
  std::vector<Listed> all;
  for (const Kept& kept : TRY(list_kept(subject.parts.engine, kv::Table::version, directory))) {
    all.push_back(listed(kept));
  }
  return all;
}

Status prune(const Request& request, bool all, const std::function<void(const Listed&)>& dropped) {
  const Subject subject(request);
  Parts& parts = subject.parts;
  const InodeId top = TRY(subject.own_directory()).inode.id;
  Ancestry ancestry(parts.engine);
  Subtrees closed(ancestry, [&](InodeId id) {
    const Result<fs::Inode> inode = fs::load_inode(parts.engine, id);
    return !inode || !subject.access.require(*inode, X_OK, "");
  });
  const auto may_prune = [&](const fs::Inode& directory) {
    return subject.access.owns(directory) &&
           (directory.id == top || !closed.contain(directory.id).value_or(true));
  };
  if (all && !request.dry_run) {
    // Otherwise what has just been deleted would come to be in a new version, or stay in a head.
    TRY(parts.live.commit_closed_files());
    Cut heads{.heads_only = {top}};
    for (InodeId id : TRY(changed_below(parts.engine, top))) {
      const Result<fs::Inode> inode = fs::load_inode(parts.engine, id);
      if (!inode || inode->names == 0 || may_prune(*inode)) heads.heads_only.insert(id);
    }
    TRY(cut(parts, heads));
  }
  TRY(fs::walk(parts.engine, top, [&](const std::string& path, const fs::Inode& inode) -> Status {
    TRY(request.progress.keep_going());
    if (!inode.is_directory() || !may_prune(inode)) return {};
    const Policy policy = TRY(ancestry.policy(inode.id));
    for (const Kept& kept : TRY(review(parts, inode.id, policy, all, request.dry_run)))
      dropped(listed(kept, fs::abridged(path)));
    return {};
  }));
  return parts.engine.sync();
}

Result<PolicyReport> set_policy(const Request& request, const PolicyFields& fields, bool inherit) {
  const Subject subject(request);
  Parts& parts = subject.parts;
  const bool changes = inherit || fields != PolicyFields();
  const fs::Inode directory =
      TRY(changes ? subject.own_directory() : subject.live_directory()).inode;
  if (fields.keep_last > Policy::kMaxKeepLast) {
    return fail(Errc::invalid, "a directory keeps at most {} versions", Policy::kMaxKeepLast);
  }
  PolicyReport report;
  TRY(parts.engine.transact([&](kv::Transaction& transaction) -> Status {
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
  TRY(schedule_reviews(parts, directory.id));
  TRY(parts.engine.sync());
  return report;
}

}  // namespace ckptfs::history
