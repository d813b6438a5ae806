// The command that shows and sets a directory's policy.
#include "ckptfs/base/units.h"
#include "ckptfs/fs/walk.h"
#include "ckptfs/history/request_context.h"
#include "history/retention/expiry.h"

namespace ckptfs::history {
namespace {

using Verdict = TreeSearch::Verdict;

// Delays expiry, so that the user can revert a new policy.
constexpr uint64_t kPolicyDelaySeconds = 60;

Status schedule_expiries(const RequestContext& command, InodeId top) {
  const uint64_t time = command.clock.seconds() + kPolicyDelaySeconds;
  return fs::walk(command.engine, top, [&](const std::string&, const fs::Inode& inode) -> Status {
    if (!inode.is_directory()) return {};
    return command.engine.transact([&](kv::Transaction& transaction) -> Status {
      Head head = TRY(load_head(transaction, inode.id));
      // The top's ancestors may have versions of it, even if it has none.
      const bool idle = head.expires_at == 0 && inode.id == top && head.built;
      if (head.expires_at <= time && !idle) return {};
      set_expiry(transaction, inode.id, head, time);
      save_head(transaction, inode.id, head);
      return {};
    });
  });
}

PolicyFields changed(PolicyFields own, const PolicyChange& change) {
  if (change.inherit) own = {};
  const PolicyFields& fields = change.fields;
  if (fields.keep_last) own.keep_last = fields.keep_last;
  if (fields.keep_within) own.keep_within = fields.keep_within;
  if (fields.max_age) own.max_age = fields.max_age;
  if (fields.auto_heal) own.auto_heal = fields.auto_heal;
  if (fields.keep_every) own.keep_every = fields.keep_every;
  return own;
}

// Only the directory's own settings count: overriding an inherited one is no contradiction.
std::string contradiction_in(const Policy& policy, const PolicyFields& own) {
  if (own.keep_within > policy.max_age) {
    return fmt::format("keep-within {} is longer than max-age {}",
                       format_duration(policy.keep_within), format_duration(policy.max_age));
  }
  if (own.keep_last > 0U && policy.max_age == 0)
    return fmt::format("keep-last is {}, but max-age 0 keeps nothing", policy.keep_last);
  if (own.keep_every > 0U && policy.keeps_nothing())
    return "keep-every needs history, but this policy keeps nothing";
  return "";
}

// Whether a version differs from the live tree only by saves that their job has rotated away.
Result<bool> is_only_of_rotated_saves(const RequestContext& command, VersionRecord version) {
  std::set<InodeId> rotated;
  for (const auto& record :
       TRY(list_records(command.engine, kv::Table::superseded, version.directory))) {
    if (record.reason == Reason::removed) rotated.insert(record.root.inode.id);
  }
  const TreePin pin = rotated.empty() ? TreePin() : TRY(command.pins.pin(version));
  if (!pin) return false;
  const auto is_gone = [&](const Entry& entry) -> Result<Verdict> {
    return TRY(is_alive(command.engine, entry)) ? Verdict::enter : Verdict::take;
  };
  const auto gone = TRY(TreeSearch(command.engine, {}, is_gone).below(version.root));
  return !gone.empty() && std::ranges::all_of(gone, [&](const Found& one) {
    return rotated.contains(one.entry.inode.id);
  });
}

// How many records the old policy keeps and the new one does not. A plain disk would not have the
// saves that a job has rotated away, so they do not count.
Result<uint64_t> count_dropped(const RequestContext& command, InodeId top,
                               const PolicyFields& own) {
  uint64_t count = 0;
  TRY(kv::simulate(command.engine, [&](kv::Transaction& changed_records) {
    save_policy(changed_records, top, own);
    Ancestry before(command.engine), after(changed_records);
    return fs::walk(command.engine, top, [&](const std::string&, const fs::Inode& inode) -> Status {
      TRY(command.request.progress.keep_going());
      if (!inode.is_directory()) return {};
      const auto expired_by = [&](const Policy& policy) {
        return command.expiry.expire(inode.id, policy, Expiry::Occasion::request, true);
      };
      const std::vector<VersionRecord> expired = TRY(expired_by(TRY(after.policy(inode.id))));
      if (expired.empty()) return {};
      std::set<std::pair<kv::Table, uint64_t>> anyway;
      for (const VersionRecord& record : TRY(expired_by(TRY(before.policy(inode.id)))))
        anyway.emplace(record.table, record.number);
      for (const VersionRecord& record : expired) {
        const bool is_cheap =
            record.removal ? record.removal->fleeting || (record.table == kv::Table::superseded &&
                                                          record.reason == Reason::removed)
                           : TRY(is_only_of_rotated_saves(command, record));
        if (!is_cheap && !anyway.contains({record.table, record.number})) ++count;
      }
      return {};
    });
  }));
  return count;
}

}  // namespace

Result<PolicyReport> set_policy(const Request& request, const PolicyChange& change) {
  const RequestContext command(request);
  kv::Engine& engine = command.engine;
  const bool changes = change.inherit || change.fields != PolicyFields();
  const InodeId id = TRY(changes ? command.own_directory() : command.live_directory()).inode.id;
  if (change.fields.keep_last > Policy::kMaxKeepLast)
    return fail(Errc::invalid, "a directory keeps at most {} versions", Policy::kMaxKeepLast);

  PolicyReport report{.own = changed(TRY(load_policy(engine, id)), change)};
  report.effective = TRY(Ancestry(engine).inherited_policy(id)).with(report.own);
  report.contradiction = contradiction_in(report.effective, report.own);
  if (change.inherit || change.fields.sets_retention()) {
    TRY(command.sort_removals());
    report.dropped = TRY(count_dropped(command, id, report.own));
  }
  if (!changes || request.dry_run) return report;
  const bool about_history = change.fields.sets_retention() || change.fields.keep_every;
  if (!change.force && about_history && !report.contradiction.empty())
    return fail(Errc::invalid, "{}; add --force to set that anyway", report.contradiction);
  if (!change.force && report.dropped > 0) {
    return fail(
        Errc::invalid,
        "that would at once drop {} of the versions and removed files that are kept now{}; "
        "add --force to do so",
        report.dropped,
        report.effective.max_age == 0 ? " (0 keeps nothing; for no limit, write never)" : "");
  }
  TRY(engine.transact([&](kv::Transaction& transaction) -> Status {
    save_policy(transaction, id, changed(TRY(load_policy(transaction, id)), change));
    return {};
  }));
  TRY(schedule_expiries(command, id));
  TRY(engine.sync());
  return report;
}

}  // namespace ckptfs::history
