#pragma once

#include <optional>

#include "ckptfs/base/clock.h"
#include "http.h"
#include "profile.h"

namespace ckptfs::blob {

// No error message may quote these, or the text that they come in.
struct Credentials {
  std::string key_id;
  std::string secret;
  std::string token;
  std::optional<Timestamp> expiry;

  bool operator==(const Credentials&) const = default;
};

// The JSON that credential processes and the metadata services give.
Result<Credentials> parse_credentials(std::string_view json);

// From the environment, the profile, its credential_process, or else the container or instance if
// that is allowed. Keeps them until shortly before they expire. Thread-safe.
class CredentialSource {
 public:
  CredentialSource(Http& http, bool from_instance) : http_(http), from_instance_(from_instance) {}

  Result<Credentials> get();

  // The server has refused these. Returns whether there are others by now.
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
  Mutex looking_;  // Held through a look-up, which others need not wait for while their keys last.
  Mutex mutex_;
  std::optional<Credentials> current_ GUARDED_BY(mutex_);
  Deadline next_renewal_ GUARDED_BY(mutex_);
  Deadline next_look_ GUARDED_BY(looking_);
  Status last_look_ GUARDED_BY(looking_);
};

}  // namespace ckptfs::blob
