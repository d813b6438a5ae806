#include "retry_loop.h"

#include "ckptfs/base/log.h"

namespace ckptfs::remote {

bool RetryLoop::repeat(const std::function<Status()>& attempt, bool holds_up_commits) {
  Cancellation& stop = connection_.stop();
  blob::Backoff backoff;
  bool done = false;
  while (!stop.is_cancelled() && health_.check()) {
    Status outcome = connection_.verify();
    if (outcome) outcome = attempt();
    done = outcome.has_value();
    if (done || stop.is_cancelled() || !health_.check()) break;
    {
      Lock lock(mutex_);
      if (last_errors_.empty()) log::warning("uploads are held up: {}", outcome.error().message);
      last_errors_.insert_or_assign(&backoff, LastError{outcome.error(), now(), holds_up_commits});
    }
    stop.sleep(backoff.next());
  }
  Lock lock(mutex_);
  if (last_errors_.erase(&backoff) > 0 && last_errors_.empty() && done) log::info("uploads go on");
  return done;
}

Failure RetryLoop::fence() {
  const Failure fenced =
      fail(Errc::denied,
           "another writer has taken over {}, so this store is fenced; ckptfs export saves what "
           "only it has, and ckptfs recover into a new folder takes the bucket back",
           connection_.config().cloud.url.text());
  health_.report(fenced.value());
  return fenced;
}

std::optional<RetryLoop::LastError> RetryLoop::last_error() const {
  const auto rank = [](const LastError& it) {
    return std::tuple(it.holds_up_commits, it.error.code != Errc::unavailable, it.seen);
  };
  std::optional<LastError> worst;
  Lock lock(mutex_);
  for (const auto& [thread, last_error] : last_errors_) {
    if (!worst || rank(last_error) > rank(*worst)) worst = last_error;
  }
  return worst;
}

}  // namespace ckptfs::remote
