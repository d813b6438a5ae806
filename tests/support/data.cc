#include "support/data.h"

#include <fmt/format.h>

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

std::string trained(std::string weights, uint64_t seed) {
  std::mt19937_64 random(~seed);
  std::normal_distribution<float> step(0, 0.0001F);
  for (size_t at = 0; at < weights.size(); at += sizeof(float)) {
    float value = 0;
    std::memcpy(&value, &weights[at], sizeof value);
    value += step(random);
    std::memcpy(&weights[at], &value, sizeof value);
  }
  return weights;
}

std::string safetensors_file(const std::vector<std::string>& tensors, const std::string& note) {
  std::string header = fmt::format(R"({{"__metadata__":{{"note":"{}"}})", note);
  std::string data;
  for (size_t i = 0; i < tensors.size(); ++i) {
    const size_t size = tensors[i].size();
    header += fmt::format(R"(,"t{}":{{"dtype":"F32","shape":[{}],"data_offsets":[{},{}]}})", i,
                          size / sizeof(float), data.size(), data.size() + size);
    data += tensors[i];
  }
  header += '}';
  const uint64_t length = header.size();
  return std::string(reinterpret_cast<const char*>(&length), sizeof length) + header + data;
}

}  // namespace ckptfs::test
