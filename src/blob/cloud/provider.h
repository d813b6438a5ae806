#pragma once

#include "ckptfs/base/clock.h"
#include "ckptfs/blob/cloud_bucket.h"
#include "credentials.h"
#include "replies.h"

namespace ckptfs::blob {

// What differs between clouds that share S3's requests and replies. Thread-safe.
class Provider {
 public:
  virtual ~Provider() = default;

  // May run a program or ask a server. Errc::unavailable if that is worth trying again.
  virtual Result<Credentials> look_up_credentials() = 0;

  // Makes a PUT fail if its object exists.
  virtual Header only_if_absent() const = 0;

  // Given a request whose URL is relative to the bucket, completes that URL and signs the request.
  virtual Status prepare(HttpRequest& request, const Credentials& credentials, Timestamp time) = 0;

  // If the server says how else to reach the bucket, does so from now on, and returns true.
  virtual bool follow(const Refusal& /*refusal*/) { return false; }
};

}  // namespace ckptfs::blob
