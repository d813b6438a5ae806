#include "transactor.h"

#include <algorithm>

#include "ckptfs/kv/buffered_transaction.h"
#include "ckptfs/kv/tables.h"

namespace ckptfs::cluster {

Result<kv::Values> Transactor::get(const std::vector<std::string>& keys) {
  ++reads;
  return sessions_.run([&](kv::Session& session) { return session.get(keys); });
}

Result<kv::Values> Transactor::get_and_check(const std::vector<std::string>& keys) {
  ++reads;
  return sessions_.run(
      [&](kv::Session& session) { return receipts_.get_and_check(session, keys); });
}

Result<std::vector<kv::Row>> Transactor::scan(const kv::Range& range, size_t limit) {
  ++reads;
  return sessions_.run([&](kv::Session& session) { return session.scan(range, limit); });
}

Status Transactor::transact(uint64_t member, Fence fence, const kv::Engine::Body& body) {
  Job job{member, fence, body};
  for (int number = 0; number < kMaxAttempts; ++number) {
    // Every fourth attempt takes no locks, in case the body outlasts the database's lock timeout.
    SessionPool::Loan none;
    TRY(number % 4 == 0 ? attempt(job, none) : attempt_with_locks(job));
    if (job.outcome) return *job.outcome;
    ++conflicts;
    if (fence == Fence::off) continue;
    const std::string key = Receipts::member_key(member);
    if (!TRY(get_and_check({key})).at(key)) return Receipts::evicted();
    TRY(receipts_.standing());
  }
  return fail(Errc::io, "other mounts kept changing what a transaction needs");
}

Status Transactor::attempt_with_locks(Job& job) {
  // Time out: if this transaction is nested in another, the lock holders may be waiting for it.
  const bool may_lock = locking_.try_acquire_for(std::chrono::seconds(1));
  SessionPool::Loan locked;
  if (may_lock) locked = sessions_.borrow().value_or(SessionPool::Loan());
  const auto let_go = [&](bool broken) {
    locked.get_deleter().broken = broken;
    locked.reset();
  };
  if (locked && !locked->lock(job.keys, job.scanned)) let_go(true);
  Status status = attempt(job, locked);
  if (locked) let_go(!locked->unlock());
  if (may_lock) locking_.release();
  return status;
}

// If the session breaks, the body goes on without its locks.
ReadSet::Source Transactor::source_of(SessionPool::Loan& locked) {
  const auto read = [this, &locked](const auto& call) {
    ++reads;
    if (locked) {
      if (auto outcome = call(*locked)) return outcome;
      locked.get_deleter().broken = true;
      locked.reset();
    }
    return sessions_.run(call);
  };
  return {[read](const std::vector<std::string>& keys) {
            return read([&](kv::Session& session) { return session.get(keys); });
          },
          [read](const kv::Range& range, size_t limit) {
            return read([&](kv::Session& session) { return session.scan(range, limit); });
          }};
}

// Leaves the job without an outcome after a conflict.
Status Transactor::attempt(Job& job, SessionPool::Loan& locked) {
  ReadSet seen(source_of(locked));
  seen.expect(job.keys);
  kv::BufferedTransaction transaction(seen);
  const Status outcome = job.body(transaction);
  TRY(seen.failure());
  kv::Changes changes = transaction.take();
  job.keys = seen.keys();
  job.scanned = seen.has_scanned();
  if (!seen.is_consistent()) return {};
  if (!outcome || changes.writes.empty()) {
    if (TRY(seen.still_hold())) job.outcome = outcome;
    return {};
  }
  for (const auto& [key, value] : changes.writes) job.keys.push_back(key);
  std::ranges::sort(job.keys);
  job.keys.erase(std::unique(job.keys.begin(), job.keys.end()), job.keys.end());
  // Do not lock member keys early: every commit of their mount locks them, last.
  std::erase_if(job.keys,
                [](const std::string& key) { return key >= all_of(kv::Table::member).begin; });

  if (!changes.ready()) {
    if (locked) locked.get_deleter().broken = !locked->unlock();
    locked.reset();
    changes.hurry();
    TRY(changes.wait());
  }
  if (TRY(commit(job, seen.propose(std::move(changes.writes)), locked))) job.outcome = Status();
  return {};
}

Result<bool> Transactor::commit(const Job& job, kv::Proposal proposal, SessionPool::Loan& locked) {
  if (job.fence == Fence::on) proposal.expected[Receipts::member_key(job.member)] = "";
  Receipt receipt = receipts_.take(job.member);
  const std::string serial = receipts_.next_serial();
  proposal.expected[receipt.key] = receipt.value;
  proposal.writes[receipt.key] = serial;

  // Send the commit at most once; only connecting is retried.
  bool sent = false;
  const auto send = [&](kv::Session& session) -> Result<bool> {
    // Only now, since a new session has just checked the receipts.
    if (job.fence == Fence::on && !sent) TRY(receipts_.standing());
    return std::exchange(sent, true) ? fail(Errc::cancelled, "sent") : session.commit(proposal);
  };
  Result<bool> committed = locked ? send(*locked) : sessions_.run(send);
  if (locked) locked.get_deleter().broken = !committed;
  locked.reset();
  if (!sent) return committed;
  if (committed.is(Errc::unavailable) || committed.is(Errc::cancelled)) {
    committed = find_outcome(receipt, serial);
  }
  // On an error the receipt's value is unknown, so the receipt is dropped, not reused.
  if (TRY(committed)) {
    receipt.value = serial;
    ++commits;
  }
  receipts_.give_back(std::move(receipt));
  return committed;
}

// The commit may still be in flight. Changing its receipt first ensures it cannot land later.
Result<bool> Transactor::find_outcome(Receipt& receipt, const std::string& committed) {
  const kv::Proposal annulment{
      {{receipt.key, receipt.value}}, {}, {{receipt.key, receipts_.next_serial()}}};
  const std::optional<std::string> before = receipt.value;
  while (receipt.value == before) {
    TRY(sessions_.run([&](kv::Session& session) { return session.commit(annulment); }));
    receipt.value = TRY(get({receipt.key})).begin()->second;
  }
  // Eviction has removed the receipt, so the outcome is unknown.
  if (!receipt.value) return Receipts::evicted();
  return receipt.value == committed;
}

}  // namespace ckptfs::cluster
