#include "session_pool.h"

#include <algorithm>

#include "ckptfs/base/log.h"

namespace ckptfs::cluster {

Result<SessionPool::Loan> SessionPool::borrow() {
  {
    Lock lock(mutex_);
    while (lent_ == kMaxSessions) returned_.wait(mutex_);
    if (closing_.is_cancelled() && last_error_ && idle_.empty())
      return fail(Errc::unavailable, "{}", *last_error_);
    ++lent_;
    if (!idle_.empty()) {
      Loan loan(idle_.back().release(), {this});
      idle_.pop_back();
      return loan;
    }
  }
  Result<std::unique_ptr<kv::Session>> made = database_.connect();
  const Status usable = made ? on_connect_(**made) : Failure(made.error());
  if (usable) return Loan(made->release(), {this});
  give_back(nullptr, /*broken=*/false);
  return Failure(usable.error());
}

void SessionPool::give_back(kv::Session* session, bool broken) {
  std::unique_ptr<kv::Session> owned(session);
  std::vector<std::unique_ptr<kv::Session>> suspects;  // Idle sessions are likely broken too.
  Lock lock(mutex_);
  if (broken) suspects.swap(idle_);
  if (owned && !broken) idle_.push_back(std::move(owned));
  --lent_;
  returned_.notify_all();
}

void SessionPool::note_answer() {
  Lock lock(mutex_);
  if (std::exchange(last_error_, std::nullopt)) log::info("the database answers again");
}

bool SessionPool::pause(Waiting& waiting, const Error& cause) {
  const auto time = waiting.next_pause;
  waiting.next_pause = std::min(2 * time + std::chrono::milliseconds(10), longest_pause_);
  // Retry at once the first time: an idle session may simply have been closed.
  if (time.count() == 0) return true;
  {
    Lock lock(mutex_);
    if (!std::exchange(last_error_, cause.message)) log::warning("waiting: {}", cause.message);
  }
  return after(time) <= waiting.since + patience_ && closing_.sleep(time);
}

void SessionPool::stop_waiting() {
  database_.stop_waiting();
  closing_.cancel();
}

}  // namespace ckptfs::cluster
