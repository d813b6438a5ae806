#include "ckptfs/kv/commit_queue.h"

#include <algorithm>

#include "ckptfs/base/log.h"
#include "ckptfs/base/random.h"
#include "ckptfs/base/thread_pool.h"
#include "ckptfs/kv/buffered_transaction.h"
#include "ckptfs/kv/tables.h"
#include "journal.h"

namespace ckptfs::kv {
namespace {

std::string last_id_key() { return counter_key("journal"); }

size_t size_of(const Changes& changes) {
  size_t bytes = 0;
  for (const auto& [key, value] : changes.writes) bytes += key.size() + (value ? value->size() : 0);
  return bytes;
}

}  // namespace

struct CommitQueue::Entry : Changes {
  uint64_t id = 0;  // Zero in a store that has no spool.
  Spool::Hold hold;
};

CommitQueue::CommitQueue(Engine& durable, Spool& spool, Health& health,
                         std::function<void()> after_batch)
    : durable_(durable),
      spool_(spool),
      health_(health),
      after_batch_(std::move(after_batch)),
      next_id_(random_number() / 2 + 1),
      thread_(start_thread("ckptfs-commit", [this] { drain(); })) {}

CommitQueue::~CommitQueue() {
  (void)sync();  // A failure is reported to health_.
  {
    Lock lock(mutex_);
    stopped_ = true;
  }
  work_.notify_all();
  thread_.join();
}

Status CommitQueue::resume(const FindToken& find_token) {
  Lock one_at_a_time(transaction_mutex_);
  last_id_ = TRY(read_number(durable_, last_id_key()));
  std::vector<JournalEntry> left =
      entries_after(last_id_, spool_.take_records(Spool::Kind::transaction));
  const auto add_again = [&](JournalEntry& found) REQUIRES(transaction_mutex_) -> Status {
    Entry entry{{std::move(found.writes)}, found.id, found.hold};
    for (const uint64_t number : found.tokens) entry.tokens.push_back(TRY(find_token(number)));
    add(std::move(entry));
    return {};
  };
  for (size_t done = 0; done < left.size(); ++done) {
    Status added = add_again(left[done]);
    if (added) continue;
    if (!added.is(Errc::corrupt) && !added.is(Errc::not_found)) return added;
    log::warning("dropping the last {} changes, which were not yet durable: {}", left.size() - done,
                 added.error().message);
    return {};
  }
  if (!left.empty()) log::info("finishing {} changes from the spool", left.size());
  return {};
}

Result<std::optional<std::string>> CommitQueue::get(std::string_view key) {
  {
    Lock lock(mutex_);
    if (const auto queued = latest_.find(key); queued != latest_.end()) return queued->second.value;
  }
  return durable_.get(key);
}

Result<std::vector<Row>> CommitQueue::scan(const Range& range, size_t limit) {
  // Read the queue first: a write that leaves it meanwhile is then seen twice, not missed.
  Writes writes;
  {
    Lock lock(mutex_);
    size_t puts = 0;
    for (auto queued = latest_.lower_bound(range.begin);
         queued != latest_.end() && queued->first < range.end && puts < limit; ++queued) {
      writes.emplace_hint(writes.end(), queued->first, queued->second.value);
      if (queued->second.value) ++puts;
    }
  }
  return scan_through(writes, durable_, range, limit);
}

Status CommitQueue::transact(const Body& body) {
  Lock one_at_a_time(transaction_mutex_);
  uint64_t make_room_up_to = 0;
  {
    Lock lock(mutex_);
    if (queue_.size() >= kMaxTransactions || bytes_ >= kMaxBytes) {
      make_room_up_to = retired_sequence_ + (queue_.size() + 1) / 2;
    }
  }
  if (make_room_up_to != 0) TRY(wait_until_durable(make_room_up_to));

  BufferedTransaction transaction(*this);
  TRY(body(transaction));
  Entry entry{transaction.take()};
  if (entry.writes.empty()) return {};
  TRY(health_.check());
  if (spool_.is_started()) {
    entry.id = next_id_++;
    entry.hold = spool_.append(Spool::Kind::transaction, encode_entry(last_id_, entry.id, entry))
                     .value_or(nullptr);
  }
  add(std::move(entry));
  return {};
}

void CommitQueue::add(Entry entry) {
  last_id_ = entry.id;
  const auto added = std::make_shared<const Entry>(std::move(entry));
  Lock lock(mutex_);
  queue_.push_back(added);
  bytes_ += size_of(*added);
  const uint64_t sequence = retired_sequence_ + queue_.size();
  if (!added->hold) unspooled_sequence_ = sequence;
  for (const auto& [key, value] : added->writes)
    latest_.insert_or_assign(key, Queued{sequence, value});
  if (queue_.size() == 1 || queue_.size() == kMaxTransactions / 2) work_.notify_one();
}

Status CommitQueue::keep() {
  std::vector<std::shared_ptr<Token>> tokens;
  uint64_t last = 0;
  uint64_t unspooled = 0;
  {
    Lock lock(mutex_);
    last = retired_sequence_ + queue_.size();
    if (unspooled_sequence_ > retired_sequence_) unspooled = unspooled_sequence_;
    for (uint64_t at = std::max({kept_sequence_, retired_sequence_, unspooled}); at < last; ++at) {
      const auto& more = queue_[at - retired_sequence_]->tokens;
      tokens.insert(tokens.end(), more.begin(), more.end());
    }
  }
  // What follows a gap in the spool counts only once the gap is durable.
  if (unspooled != 0) TRY(wait_until_durable(unspooled));
  for (const std::shared_ptr<Token>& token : tokens) TRY(token->keep());
  Lock lock(mutex_);
  kept_sequence_ = std::max(kept_sequence_, last);
  return {};
}

Status CommitQueue::sync() {
  uint64_t last = 0;
  {
    Lock lock(mutex_);
    last = retired_sequence_ + queue_.size();
  }
  TRY(wait_until_durable(last));
  return health_.check();
}

void CommitQueue::end_batch() {
  Lock lock(mutex_);
  const uint64_t last = retired_sequence_ + queue_.size();
  if (queue_.empty() || (!batch_ends_.empty() && batch_ends_.back() == last)) return;
  batch_ends_.push_back(last);
  work_.notify_one();
}

bool CommitQueue::is_queued(std::string_view key) const {
  Lock lock(mutex_);
  return latest_.contains(key);
}

size_t CommitQueue::length() const {
  Lock lock(mutex_);
  return queue_.size();
}

double CommitQueue::lag_seconds() const {
  Lock lock(mutex_);
  if (queue_.empty()) return 0;
  return std::chrono::duration<double>(now() - queue_.front()->begun).count();
}

Status CommitQueue::wait_until_durable(uint64_t sequence) {
  Batch to_hurry;
  {
    Lock lock(mutex_);
    for (uint64_t at = std::max(awaited_sequence_, retired_sequence_); at < sequence; ++at) {
      to_hurry.push_back(queue_[at - retired_sequence_]);
    }
    awaited_sequence_ = std::max(awaited_sequence_, sequence);
  }
  work_.notify_one();
  for (const auto& changes : to_hurry) changes->hurry();
  to_hurry.clear();

  Lock lock(mutex_);
  while (durable_sequence_ < sequence) {
    if (stopped_) return health_.check();
    progress_.wait(mutex_);
  }
  return {};
}

void CommitQueue::drain() {
  for (Batch batch; !(batch = wait_for_batch()).empty();) {
    if (const Status written = write(batch); !written) {
      health_.report(written.error());
      break;
    }
    {
      Lock lock(mutex_);
      retire(batch);
    }
    // Release the tokens before waking waiters: a collection after a sync must find them gone.
    batch.clear();
    after_batch_();
    Lock lock(mutex_);
    durable_sequence_ = retired_sequence_;
    progress_.notify_all();
  }
  Lock lock(mutex_);
  stopped_ = true;
  progress_.notify_all();
}

CommitQueue::Batch CommitQueue::wait_for_batch() {
  Lock lock(mutex_);
  while (queue_.empty() && !stopped_) work_.wait(mutex_);
  const Deadline deadline = after(kLinger);
  while (!stopped_ && awaited_sequence_ <= retired_sequence_ && batch_ends_.empty() &&
         queue_.size() < kMaxTransactions / 2 && work_.wait_until(mutex_, deadline)) {
  }
  const size_t count =
      batch_ends_.empty() ? queue_.size() : batch_ends_.front() - retired_sequence_;
  return {queue_.begin(), queue_.begin() + static_cast<ptrdiff_t>(count)};
}

// Shortens the batch to the transactions that were ready.
Status CommitQueue::write(Batch& batch) {
  TRY(batch.front()->wait());
  batch.erase(std::find_if(batch.begin() + 1, batch.end(), [](auto& c) { return !c->ready(); }),
              batch.end());
  TRY(health_.check());
  TRY(durable_.transact([&](Transaction& transaction) -> Status {
    for (const auto& changes : batch) {
      for (const auto& [key, value] : changes->writes) {
        value ? transaction.put(key, *value) : transaction.remove(key);
      }
    }
    if (const uint64_t id = batch.back()->id)
      transaction.put(last_id_key(), WireWriter().varint(id).take());
    return {};
  }));
  return durable_.sync();
}

void CommitQueue::retire(const Batch& batch) {
  for (const auto& changes : batch) {
    ++retired_sequence_;
    for (const auto& [key, value] : changes->writes) {
      const auto queued = latest_.find(key);
      if (queued->second.sequence == retired_sequence_) latest_.erase(queued);
    }
    bytes_ -= size_of(*changes);
    queue_.pop_front();
    if (!batch_ends_.empty() && batch_ends_.front() == retired_sequence_) batch_ends_.pop_front();
  }
}

}  // namespace ckptfs::kv
