#include "support/data.h"

#include <cstring>
#include <random>

namespace ckptfs::test {

std::string random_bytes(size_t size, uint64_t seed) {
  std::mt19937_64 random(seed);
  std::string bytes(size, '\0');
  for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
    const uint64_t word = random();
    std::memcpy(&bytes[at], &word, std::min(sizeof word, size - at));
  }
  return bytes;
}

std::string random_weights(size_t count, uint64_t seed) {
  std::mt19937_64 random(seed);
  std::normal_distribution<float> weight(0, 0.02F);
  std::string bytes(count * sizeof(float), '\0');
  for (size_t at = 0; at < bytes.size(); at += sizeof(float)) {
    const float value = weight(random);
    std::memcpy(&bytes[at], &value, sizeof value);
  }
  return bytes;
}

}  // namespace ckptfs::test
