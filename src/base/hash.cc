#include "ckptfs/base/hash.h"

#include <openssl/evp.h>
#include <openssl/rand.h>
#include <xxhash.h>

#include <charconv>

#include "ckptfs/base/result.h"
#include "hash_avx2.h"

namespace ckptfs {

Digest sha256(Bytes bytes) {
  // Fetched once: the implicit fetch of EVP_sha256() takes a global lock on each use.
  static const EVP_MD* const algorithm = EVP_MD_fetch(nullptr, "SHA256", nullptr);
  Digest digest;
  CHECK(EVP_Digest(bytes.data(), bytes.size(), digest.bytes.data(), nullptr, algorithm, nullptr));
  return digest;
}

uint64_t fast_hash(Bytes bytes) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) return fast_hash_avx2(bytes.data(), bytes.size());
#endif
  return XXH3_64bits(bytes.data(), bytes.size());
}

std::string to_hex(Bytes bytes) {
  std::string hex;
  for (uint8_t byte : bytes) hex += fmt::format("{:02x}", byte);
  return hex;
}

std::string from_hex(std::string_view hex) {
  std::string bytes;
  for (uint8_t byte = 0; hex.size() >= 2; hex.remove_prefix(2)) {
    if (std::from_chars(&hex[0], &hex[0] + 2, byte, 16).ptr != &hex[0] + 2) break;
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

void fill_random(MutableBytes bytes) {
  CHECK(RAND_bytes(bytes.data(), static_cast<int>(bytes.size())) == 1);
}

}  // namespace ckptfs
