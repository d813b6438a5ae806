#include "writer_watch.h"

#include <cmath>

namespace ckptfs::remote {

void WriterWatch::note_new_commits() {
  Lock lock(mutex_);
  lives_ = true;
  last_sign_ = uptime();
}

void WriterWatch::note_heartbeat(const std::optional<Beat>& beat) {
  Lock lock(mutex_);
  // The clocks are compared only until the heartbeat has been seen twice.
  if (beat && (beat_ ? beat_->time != beat->time
                     : std::abs(seconds_between(beat->time, wall_time())) < kSilentSeconds))
    last_sign_ = uptime();
  beat_ = beat;
  lives_ = beat && last_sign_ && seconds_between(*last_sign_, uptime()) < kSilentSeconds;
}

bool WriterWatch::lives() const {
  Lock lock(mutex_);
  return lives_;
}

std::string WriterWatch::host() const {
  Lock lock(mutex_);
  return lives_ && beat_ ? beat_->host : "";
}

double WriterWatch::seconds_since(Timestamp time) const {
  Lock lock(mutex_);
  if (!lives_) return std::abs(seconds_between(time, wall_time()));
  return beat_ ? std::max(0.0, seconds_between(time, beat_->shipped_until)) : 0;
}

}  // namespace ckptfs::remote
