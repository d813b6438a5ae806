#include "credentials.h"

#include <algorithm>

#include "text.h"

namespace ckptfs::blob {
namespace {

constexpr double kRenewalSeconds = 300;  // Renew this long before expiry.
constexpr std::chrono::seconds kBetweenLooks{1};

}  // namespace

Result<Credentials> CredentialCache::get() {
  std::optional<double> seconds_left;
  {
    Lock lock(mutex_);
    if (current_ && !current_->expiry) return *current_;
    if (current_) {
      seconds_left = seconds_between(wall_time(), *current_->expiry);
      if (*seconds_left > kRenewalSeconds || (*seconds_left > 0 && now() < next_renewal_))
        return *current_;
      next_renewal_ =
          after(std::chrono::seconds(static_cast<int64_t>(std::max(*seconds_left, 0.0) / 4)));
    }
  }
  if (const Status found = refresh(); !found && seconds_left.value_or(0) <= 0) {
    // If the source worked before, treat the failure as transient: the network may be down.
    return fail(seconds_left ? Errc::unavailable : found.error().code, "{}", found.error().message);
  }
  Lock lock(mutex_);
  return *current_;
}

bool CredentialCache::replace(const Credentials& refused) {
  (void)refresh();
  Lock lock(mutex_);
  return current_ != refused;
}

Status CredentialCache::refresh() {
  Lock one_at_a_time(looking_);
  if (now() < next_look_) return last_look_;
  Result<Credentials> found = look_up_();
  if (found && !fits_a_header(found->key_id + found->secret + found->token)) {
    found = fail(Errc::denied, "the credentials have a line break or another stray byte in them");
  }
  next_look_ = after(kBetweenLooks);
  last_look_ = found ? Status() : Failure(found.error());
  Lock lock(mutex_);
  if (found) current_ = *found;
  return last_look_;
}

}  // namespace ckptfs::blob
