#pragma once

#include "ckptfs/base/hash.h"
#include "ckptfs/blob/bucket.h"

namespace ckptfs::blob {

// Keys that are derived from one secret by HKDF-SHA256. Thread-safe.
class Keys {
 public:
  static constexpr size_t kMinSecretSize = 32;
  static constexpr size_t kMaxSecretSize = 64 * kKiB;

  Keys(std::string_view secret, std::string_view salt);
  static Result<Keys> from_file(const std::string& path, std::string_view salt);

  Digest of_object(std::string_view name) const;

  // Encrypts a database's value, under a key of its own.
  std::string seal_record(std::string_view key, std::string_view value) const;
  Result<std::string> open_record(std::string_view key, std::string_view sealed) const;

  // Detects a wrong secret without revealing any key.
  Digest fingerprint() const;

 private:
  Digest master_;
};

// Encrypts each object with AES-256-GCM, in independently readable frames; see
// docs/internals/format.md. Errc::corrupt for an object that was altered, truncated or renamed.
std::unique_ptr<Bucket> sealed(Bucket& below, const Keys& keys);

}  // namespace ckptfs::blob
