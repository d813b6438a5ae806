#include "arrays.h"

#include <bit>
#include <cmath>
#include <random>

#include "ckptfs/codec/codec.h"
#include "support/data.h"

namespace ckptfs::test {
namespace {

constexpr size_t kCount = 64 * kKiB;

// A narrower float, by truncation. What is too small for it becomes zero.
uint32_t narrowed(float value, int exponent_bits, int mantissa_bits) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const int exponent = static_cast<int>(bits >> 23 & 0xff) - 128 + (1 << (exponent_bits - 1));
  if (exponent <= 0) return 0;
  return ((bits >> 31) << exponent_bits | exponent) << mantissa_bits |
         (bits & 0x7fffff) >> (23 - mantissa_bits);
}

std::string log_lines(std::mt19937_64& random) {
  std::string text;
  for (int step = 0; text.size() < kCount; ++step) {
    text += fmt::format("{{\"step\": {}, \"loss\": 2.{}, \"learning_rate\": 0.0003}}\n", step,
                        random() % 1000);
  }
  return text;
}

std::vector<Array> make_arrays() {
  std::mt19937_64 random(1);
  std::normal_distribution<double> normal(0, 0.02);
  std::vector<float> weights(kCount);
  for (float& weight : weights) weight = static_cast<float>(normal(random));
  const auto bf16 = [&](size_t at) { return narrowed(weights[at], 8, 7); };
  const auto fp16 = [&](size_t at) { return narrowed(weights[at], 5, 10); };
  const auto fp8 = [&](size_t at) { return narrowed(weights[at] * 1000, 4, 3); };
  const auto int8 = [&](size_t at) { return std::lround(weights[at] * 1000); };
  const auto few_rows = [&](size_t at) { return at / 64 % 5 == 0 ? weights[at] : 0; };
  const auto tiled = [&](size_t at) { return weights[at % 1000]; };
  const auto rarely = [&](size_t) { return random() % 200 == 0; };
  return {
      {"fp32", {4, true}, random_weights(kCount, 2), 83.5},
      {"fp64", {8, true}, array_of<double>(kCount, [&](size_t) { return normal(random); }), 89},
      {"bf16", {2, true}, array_of<uint16_t>(kCount, bf16), 66.5},
      {"fp16", {2, true}, array_of<uint16_t>(kCount, fp16), 85},
      {"fp8", {1, true}, array_of<uint8_t>(kCount, fp8), 83},
      {"cast up",
       {4, true},
       array_of<uint32_t>(kCount, [&](size_t at) { return bf16(at) << 16; }),
       33.5},
      {"few rows", {4, true}, array_of<float>(kCount, few_rows), 18},
      {"tiled", {4, true}, array_of<float>(kCount, tiled), 2},
      {"zeros", {4, true}, std::string(kMiB, '\0'), 0.01},
      {"positions", {8, false}, array_of<int64_t>(kCount, [](size_t at) { return at; }), 1},
      {"tokens",
       {8, false},
       array_of<int64_t>(kCount, [&](size_t) { return random() % 50000; }),
       25.1},
      {"int8", {1, false}, array_of<int8_t>(kCount, int8), 81},
      {"mask", {1, false}, array_of<uint8_t>(kCount, [&](size_t) { return random() % 2; }), 13},
      {"sparse mask", {1, false}, array_of<uint8_t>(kCount, rarely), 3},
      {"text", {1, false}, log_lines(random), 12},
      {"random", {4, false}, random_bytes(kCount, 3), 100.01},
  };
}

std::vector<uint8_t> placed(std::string_view bytes, size_t misalignment) {
  std::vector<uint8_t> buffer(misalignment + bytes.size());
  std::copy(bytes.begin(), bytes.end(), reinterpret_cast<char*>(buffer.data()) + misalignment);
  return buffer;
}

}  // namespace

const std::vector<Array>& typical_arrays() {
  static const std::vector<Array> arrays = make_arrays();
  return arrays;
}

std::string encoded(std::string_view plain, Element element, size_t misalignment) {
  const std::vector<uint8_t> input = placed(plain, misalignment);
  std::vector<uint8_t> output(misalignment + codec::encode_bound(plain.size()), 0xa5);
  const MutableBytes stored = MutableBytes(output).subspan(misalignment);
  const size_t size = codec::encode(Bytes(input).subspan(misalignment), element, stored);
  return std::string(text_of(stored.first(size)));
}

Result<std::string> decoded(std::string_view stored, size_t plain_size, size_t misalignment) {
  const std::vector<uint8_t> input = placed(stored, misalignment);
  std::vector<uint8_t> output(misalignment + plain_size, 0xa5);
  const MutableBytes plain = MutableBytes(output).subspan(misalignment);
  TRY(codec::decode(Bytes(input).subspan(misalignment), plain));
  return std::string(text_of(plain));
}

}  // namespace ckptfs::test
