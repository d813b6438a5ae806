#include "persistence.h"

#include "ckptfs/base/log.h"

namespace ckptfs::remote {

bool Persistence::repeat(const std::function<Status()>& attempt, bool holds_up_commits) {
  blob::Stop& stop = connection_.stop();
  blob::Backoff backoff;
  bool done = false;
  while (!stop.requested() && health_.check()) {
    Status outcome = connection_.verify();
    if (outcome) outcome = attempt();
    done = outcome.has_value();
    if (done || stop.requested() || !health_.check()) break;
    {
      Lock lock(mutex_);
      if (troubles_.empty()) log::warning("uploads are held up: {}", outcome.error().message);
      troubles_.insert_or_assign(&backoff, Trouble{outcome.error(), after({}), holds_up_commits});
    }
    stop.sleep(backoff.next());
  }
  Lock lock(mutex_);
  if (troubles_.erase(&backoff) > 0 && troubles_.empty() && done) log::info("uploads go on");
  return done;
}

Failure Persistence::fence() {
  const Failure fenced =
      fail(Errc::denied,
           "another writer has taken over {}, so this store is fenced; ckptfs export saves what "
           "only it has, and ckptfs recover into a new folder takes the bucket back",
           connection_.link().s3.url.text());
  health_.report(fenced.value());
  return fenced;
}

std::optional<Persistence::Trouble> Persistence::trouble() const {
  const auto rank = [](const Trouble& it) {
    return std::tuple(it.holds_up_commits, it.error.code != Errc::unavailable, it.seen);
  };
  std::optional<Trouble> worst;
  Lock lock(mutex_);
  for (const auto& [thread, trouble] : troubles_) {
    if (!worst || rank(trouble) > rank(*worst)) worst = trouble;
  }
  return worst;
}

}  // namespace ckptfs::remote
