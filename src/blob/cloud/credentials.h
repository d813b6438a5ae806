#pragma once

#include <functional>
#include <optional>

#include "ckptfs/base/clock.h"
#include "ckptfs/base/mutex.h"
#include "ckptfs/base/result.h"

namespace ckptfs::blob {

// No error message may quote credentials, or the text that they were parsed from.
struct Credentials {
  std::string key_id;
  std::string secret;
  std::string token;  // With no key, it is an OAuth token.
  std::optional<Timestamp> expiry;

  bool operator==(const Credentials&) const = default;
};

// Keeps credentials until shortly before they expire, or until they are refused. Looks them up at
// most once a second. Thread-safe.
class CredentialCache {
 public:
  explicit CredentialCache(std::function<Result<Credentials>()> look_up)
      : look_up_(std::move(look_up)) {}

  Result<Credentials> get();

  // Call when the server rejects credentials. Returns whether different ones are now available.
  bool replace(const Credentials& refused);

 private:
  Status refresh() EXCLUDES(mutex_);

  const std::function<Result<Credentials>()> look_up_;
  Mutex looking_;  // Held during a look-up. Callers whose keys are fresh do not wait for it.
  Mutex mutex_;
  std::optional<Credentials> current_ GUARDED_BY(mutex_);
  Deadline next_renewal_ GUARDED_BY(mutex_);
  Deadline next_look_ GUARDED_BY(looking_);
  Status last_look_ GUARDED_BY(looking_);
};

}  // namespace ckptfs::blob
