#include "ckptfs/cluster/shared_engine.h"

#include <algorithm>
#include <list>

#include "ckptfs/base/background_task.h"
#include "ckptfs/base/log.h"
#include "ckptfs/base/random.h"
#include "ckptfs/base/thread_pool.h"
#include "ckptfs/kv/id_allocator.h"
#include "leases.h"
#include "marks.h"
#include "transactor.h"

namespace ckptfs::cluster {
namespace {

using namespace std::chrono_literals;
using std::chrono::milliseconds;
using Fence = Transactor::Fence;

class JoinedEngine final : public SharedEngine {
 public:
  JoinedEngine(kv::Database& database, Membership membership)
      : membership_(std::move(membership)),
        sessions_(database, std::max<milliseconds>(4 * membership_.lease, 10s), poll_interval(),
                  [this](kv::Session& session) -> Status {
                    TRY(receipts_.get_and_check(session, {}));
                    return {};
                  }),
        transactor_(sessions_, receipts_) {}

  ~JoinedEngine() override {
    sessions_.stop_waiting();
    if (renewal_.stop()) (void)leave();  // On failure, the lease just expires.
  }

  Status start() {
    // Fail without retrying: at the start, a mistyped address is likelier than an outage.
    TRY(sessions_.borrow());
    has_taken_over_ = TRY(take_over());
    answers_ = !has_taken_over_;
    if (!has_taken_over_) TRY(enter());
    TRY(update_members(lease_.renewed));
    membership_.handover->put(handover_key(), WireWriter().fixed64(id_).take());
    renewal_.wake();
    renewal_.start();
    return {};
  }

  Result<std::optional<std::string>> get(std::string_view key) override {
    return std::move(TRY(transactor_.get({std::string(key)})).begin()->second);
  }
  Result<std::vector<kv::Row>> scan(const kv::Range& range, size_t limit) override {
    return transactor_.scan(range, limit);
  }
  Status transact(const Body& body) override {
    TRY(check());
    return transactor_.transact(id_, Fence::on, body);
  }
  Status sync() override { return {}; }

  Status check() const override { return receipts_.standing(); }
  void note_lost_record() override {
    receipts_.lose_standing(fail(
        Errc::io, "the database has gone back in time, and has lost a file that is open here"));
  }
  uint64_t own_id() const override { return id_; }
  Result<bool> is_member(uint64_t id) override {
    return TRY(get(Receipts::member_key(id))).has_value();
  }
  Result<bool> is_alone() override { return TRY(members()).size() == 1; }
  bool leads() const override { return leads_ && check(); }
  uint64_t departures() const override { return departures_; }
  milliseconds poll_interval() const override {
    return std::clamp<milliseconds>(membership_.lease / 30, 20ms, 1s);
  }
  milliseconds chore_interval() const override { return membership_.lease; }

  Registration register_pins(const PinSource& source) override {
    Lock lock(mutex_);
    const auto place = pin_sources_.insert(pin_sources_.end(), source);
    return {this, [place](JoinedEngine* self) {
              Lock withdrawing(self->mutex_);
              self->pin_sources_.erase(place);
            }};
  }

  Result<kv::PinSet> gather_pins(const Cancellation& cancellation) override {
    uint64_t request = 0;
    TRY(transact([&](kv::Transaction& transaction) -> Status {
      request = TRY(kv::IdAllocator::skip(transaction, kPinRequests, 1));
      return {};
    }));
    renewal_.wake_in(0ms);
    for (milliseconds pause = 2ms;; pause = std::min(2 * pause, poll_interval() / 4)) {
      cancellation.sleep(pause);
      TRY(cancellation.keep_going());
      TRY(check());
      std::vector<Lease> leases = TRY(load_leases(*this));
      std::erase_if(leases, [](const Lease& lease) { return lease.has_left(); });
      if (std::ranges::any_of(leases, [&](const Lease& it) { return it.answered < request; }))
        continue;
      kv::PinSet pins;
      for (const Lease& lease : leases) TRY(add_saved_pins(*this, lease.id, pins));
      return pins;
    }
  }

  Result<std::vector<kv::Row>> filter_unpinned(std::vector<kv::Row> unused, kv::Table records,
                                               const Cancellation& cancellation) override {
    unused = TRY(mark_for_removal(*this, std::move(unused)));
    const kv::PinSet pins = TRY(gather_pins(cancellation));
    std::erase_if(unused, [&](const kv::Row& row) { return pins.has_record_of(records, row.key); });
    return unused;
  }

  Status protect(const std::string& unused_key) override { return unmark(*this, unused_key); }

  // A missing key is not safe: the record may have been freed with it.
  Result<bool> is_protected(const std::string& unused_key) override {
    return TRY(get(unused_key)) == "";
  }

  Result<std::vector<Member>> members() override {
    const std::vector<Lease> leases = TRY(load_leases(*this));
    const Timestamp time = TRY(database_time());
    const uint64_t leader = leader_of(leases);
    std::vector<Member> found;
    for (const Lease& it : leases) {
      if (it.has_left()) continue;
      found.push_back(
          {it.id, it.membership, it.joined, it.seconds_left(time), it.id == leader, it.id == id_});
    }
    return found;
  }

  DatabaseTraffic traffic() const override {
    return {transactor_.commits, transactor_.conflicts, transactor_.reads};
  }
  bool has_taken_over() const override { return has_taken_over_; }
  bool has_left() const override { return has_left_; }
  void start_answering() override { answers_ = true; }

  void stop_waiting() override { sessions_.stop_waiting(); }

 private:
  Result<Timestamp> database_time() {
    return sessions_.run([](kv::Session& session) { return session.now(); });
  }

  kv::PinSet own_pins() {
    kv::PinSet pins;
    Lock lock(mutex_);
    for (const PinSource& source : pin_sources_) source(pins);
    return pins;
  }

  static std::string handover_key() { return Handover::key(Handover::Table::member); }

  Result<bool> take_over() {
    const uint64_t id =
        WireReader(membership_.handover->inherited(handover_key()).value_or("")).fixed64();
    if (id == 0) return false;
    const std::vector<Lease> leases = TRY(load_leases(*this));
    const auto found = std::ranges::find(leases, id, &Lease::id);
    if (found == leases.end() || found->has_left()) return false;
    lease_ = {id, membership_, found->joined, TRY(database_time()), found->answered};
    const Status saved = transactor_.transact(id, Fence::on, [&](kv::Transaction& transaction) {
      save_lease(transaction, lease_);
      save_format_version(transaction, lease_);
      return Status();
    });
    if (!saved && !TRY(is_member(id))) return false;
    TRY(saved);
    id_ = id;
    last_renewal_ = steady_since_ = now();
    return true;
  }

  Status enter() {
    const Timestamp time = TRY(database_time());
    Lease lease{WireReader(from_hex(random_id())).fixed64() | 1, membership_, time, time};

    TRY(transactor_.transact(lease.id, Fence::off, [&](kv::Transaction& transaction) -> Status {
      lease.answered = TRY(read_number(transaction, kv::counter_key(kPinRequests)));
      transaction.put(Receipts::member_key(lease.id), "");
      save_lease(transaction, lease);
      save_format_version(transaction, lease);
      return {};
    }));
    lease_ = lease;
    id_ = lease.id;
    last_renewal_ = steady_since_ = now();
    return {};
  }

  Status save(const kv::PinSet* pins) {
    return transactor_.transact(lease_.id, Fence::on, [&](kv::Transaction& transaction) -> Status {
      save_lease(transaction, lease_);
      if (pins != nullptr) save_pins(transaction, lease_.id, *pins);
      return {};
    });
  }

  // Gives up this mount's locks and its lead at once, if the database still lists it.
  Status leave() {
    lease_.renewed = {};
    return transactor_.transact(lease_.id, Fence::off, [&](kv::Transaction& transaction) -> Status {
      if (TRY(transaction.get(Receipts::member_key(lease_.id)))) save_lease(transaction, lease_);
      return {};
    });
  }

  Status keep_lease() {
    if (has_left_) return {};
    const std::string requests = kv::counter_key(kPinRequests);
    const kv::Values seen = TRY(transactor_.get_and_check({requests}));
    if (!check()) {
      membership_.handover->remove(handover_key());  // A successor must not take its place.
      TRY(leave());
      has_left_ = true;
      return {};
    }
    const uint64_t request =
        answers_ ? WireReader(seen.at(requests).value_or("")).varint() : lease_.answered;
    const bool due = now() - last_renewal_ >= membership_.lease / 3;
    return due || request > lease_.answered ? renew(request) : Status();
  }

  Status renew(uint64_t request) {
    const Lease before = lease_;
    std::optional<kv::PinSet> pins;
    if (request > lease_.answered) pins = own_pins();
    lease_.renewed = TRY(database_time());
    lease_.answered = request;
    if (membership_.health != nullptr && !membership_.health->check())
      lease_.membership.may_lead = false;
    if (Status saved = save(pins ? &*pins : nullptr); !saved) {
      lease_ = before;
      return saved;
    }
    if (now() - last_renewal_ > membership_.lease * 2 / 3) steady_since_ = now();
    last_renewal_ = now();
    return update_members(lease_.renewed);
  }

  Status update_members(Timestamp time) {
    // After a database outage, give the other mounts time to renew before evicting them.
    const bool steady = now() - steady_since_ >= membership_.lease / 2;
    std::vector<Lease> leases = TRY(load_leases(*this));
    std::vector<uint64_t> present;
    for (const Lease& lease : leases) {
      const bool expired = steady && lease.seconds_left(time) < 0;
      if (!lease.has_left() && !expired) {
        present.push_back(lease.id);
        continue;
      }
      if (!lease.has_left()) {
        log::warning("evicting process {} on {}: its lease has run out", lease.membership.process,
                     lease.membership.host);
      }
      TRY(transactor_.transact(lease_.id, Fence::on, [&](kv::Transaction& transaction) {
        return evict(transaction, lease);
      }));
    }
    if (present.size() < leases.size()) leases = TRY(load_leases(*this));
    leads_ = leader_of(leases) == lease_.id;
    std::ranges::sort(present);
    if (!std::ranges::includes(present, present_)) ++departures_;
    present_ = std::move(present);
    return {};
  }

  const Membership membership_;
  Receipts receipts_;
  SessionPool sessions_;
  Transactor transactor_;
  uint64_t id_ = 0;
  std::atomic<bool> has_left_ = false;
  std::atomic<bool> leads_ = false;
  bool has_taken_over_ = false;
  std::atomic<bool> answers_ = true;
  std::atomic<uint64_t> departures_ = 0;
  Mutex mutex_;
  std::list<PinSource> pin_sources_ GUARDED_BY(mutex_);
  BackgroundTask renewal_{
      "lease", poll_interval(), [this](Progress&) {
        renewal_.wake();
        const Status kept = keep_lease();
        return kept.is(Errc::unavailable) ? Status() : kept;  // The session pool has logged that.
      }};

  // Only the task uses these.
  Lease lease_;
  Deadline last_renewal_;
  Deadline steady_since_;
  std::vector<uint64_t> present_;
};

}  // namespace

Result<std::unique_ptr<SharedEngine>> SharedEngine::join(kv::Database& database,
                                                         Membership membership) {
  auto engine = std::make_unique<JoinedEngine>(database, std::move(membership));
  TRY(engine->start());
  return engine;
}

}  // namespace ckptfs::cluster
