#include "ckptfs/base/hash.h"

#include <openssl/evp.h>
#include <openssl/rand.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "ckptfs/base/result.h"

namespace ckptfs {

Digest sha256(Bytes bytes) {
  // Fetched once: the implicit fetch of EVP_sha256() takes a global lock on each use.
  static const EVP_MD* const algorithm = EVP_MD_fetch(nullptr, "SHA256", nullptr);
  Digest digest;
  CHECK(EVP_Digest(bytes.data(), bytes.size(), digest.bytes.data(), nullptr, algorithm, nullptr));
  return digest;
}

uint64_t fast_hash(Bytes bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

std::string to_hex(Bytes bytes) {
  std::string hex;
  for (uint8_t byte : bytes) hex += fmt::format("{:02x}", byte);
  return hex;
}

void fill_random(MutableBytes bytes) {
  CHECK(RAND_bytes(bytes.data(), static_cast<int>(bytes.size())) == 1);
}

}  // namespace ckptfs
