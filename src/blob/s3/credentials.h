#pragma once

#include <optional>

#include "ckptfs/base/clock.h"
#include "http.h"
#include "profile.h"

namespace ckptfs::blob {

// No error message may quote credentials, or the text that they were parsed from.
struct Credentials {
  std::string key_id;
  std::string secret;
  std::string token;
  std::optional<Timestamp> expiry;

  bool operator==(const Credentials&) const = default;
};

// The JSON that credential processes and the metadata services give.
Result<Credentials> parse_credentials(std::string_view json);

// Finds credentials in the environment, the profile, its credential_process or, if allowed, the
// container or instance. Caches them until shortly before they expire. Thread-safe.
class CredentialSource {
 public:
  CredentialSource(Http& http, bool from_instance) : http_(http), from_instance_(from_instance) {}

  Result<Credentials> get();

  // Call when the server rejects credentials. Returns whether different ones are now available.
  bool replace(const Credentials& refused);

 private:
  Status refresh() EXCLUDES(mutex_);
  Result<Credentials> look_up();
  Result<Credentials> ask_container(const std::string& url);
  Result<Credentials> ask_instance();
  Result<std::string> ask(HttpRequest request);

  Http& http_;
  const bool from_instance_;
  const ProfileFiles files_;
  Mutex looking_;  // Held during a look-up. Callers whose keys are fresh do not wait for it.
  Mutex mutex_;
  std::optional<Credentials> current_ GUARDED_BY(mutex_);
  Deadline next_renewal_ GUARDED_BY(mutex_);
  Deadline next_look_ GUARDED_BY(looking_);
  Status last_look_ GUARDED_BY(looking_);
};

}  // namespace ckptfs::blob
