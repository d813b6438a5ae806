#include "numbers.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>

namespace ckptfs::tensors {
namespace {

constexpr size_t kBlock = 1024;
// Sums are kept in this many parts, so that the compiler may use vectors.
constexpr size_t kLanes = 8;
using Block = std::array<double, kBlock>;
using Lanes = std::array<double, kLanes>;

template <class Stored, class Convert>
void convert_each(const uint8_t* from, size_t count, double* to, const Convert& convert) {
  for (size_t i = 0; i < count; ++i) {
    Stored stored;
    std::memcpy(&stored, from + i * sizeof stored, sizeof stored);
    to[i] = convert(stored);
  }
}

template <class Stored>
void decode_plain(const uint8_t* from, size_t count, double* to) {
  convert_each<Stored>(from, count, to, [](Stored value) { return static_cast<double>(value); });
}

void decode_bfloat16(const uint8_t* from, size_t count, double* to) {
  convert_each<uint16_t>(from, count, to,
                         [](uint32_t bits) { return std::bit_cast<float>(bits << 16); });
}

// Which codes of a small float are not finite.
enum class Specials {
  ieee,
  fn,    // No infinity, and all ones is NaN.
  fnuz,  // No infinity, and NaN in place of minus zero.
};

double small_float(unsigned code, int exponent_bits, int fraction_bits, Specials specials) {
  const unsigned sign = 1U << (exponent_bits + fraction_bits);
  const unsigned one = 1U << fraction_bits;
  const unsigned fraction = code % one;
  const auto exponent = static_cast<int>(code % sign / one);
  const int bias = (1 << (exponent_bits - 1)) - (specials == Specials::fnuz ? 0 : 1);
  double size = std::ldexp(exponent > 0 ? one + fraction : fraction,
                           std::max(exponent, 1) - bias - fraction_bits);
  if (specials == Specials::ieee && exponent == (1 << exponent_bits) - 1)
    size = fraction == 0 ? INFINITY : NAN;
  if (specials == Specials::fn ? code % sign == sign - 1
                               : specials == Specials::fnuz && code == sign)
    size = NAN;
  return code >= sign ? -size : size;
}

template <class Stored, int kExponentBits, Specials kSpecials>
void decode_small(const uint8_t* from, size_t count, double* to) {
  static const std::vector<float> table = [] {
    constexpr int kBits = 8 * sizeof(Stored);
    std::vector<float> all(1 << kBits);
    for (unsigned code = 0; code < all.size(); ++code)
      all[code] = static_cast<float>(
          small_float(code, kExponentBits, kBits - 1 - kExponentBits, kSpecials));
    return all;
  }();
  convert_each<Stored>(from, count, to,
                       [values = table.data()](Stored code) { return values[code]; });
}

void decode_power_of_two(const uint8_t* from, size_t count, double* to) {
  convert_each<uint8_t>(from, count, to,
                        [](int code) { return code == 255 ? NAN : std::ldexp(1.0, code - 127); });
}

constexpr auto decode_float16 = decode_small<uint16_t, 5, Specials::ieee>;

constexpr NumberType kTypes[] = {
    {"float64", 8, true, decode_plain<double>},
    {"float32", 4, true, decode_plain<float>},
    {"float16", 2, true, decode_float16},
    {"bfloat16", 2, true, decode_bfloat16},
    {"float8_e5m2", 1, true, decode_small<uint8_t, 5, Specials::ieee>},
    {"float8_e4m3fn", 1, true, decode_small<uint8_t, 4, Specials::fn>},
    {"float8_e5m2fnuz", 1, true, decode_small<uint8_t, 5, Specials::fnuz>},
    {"float8_e4m3fnuz", 1, true, decode_small<uint8_t, 4, Specials::fnuz>},
    {"float8_e8m0fnu", 1, true, decode_power_of_two},
    {"complex128", 8, true, decode_plain<double>, 2},
    {"complex64", 4, true, decode_plain<float>, 2},
    {"complex32", 2, true, decode_float16, 2},
    {"int64", 8, false, decode_plain<int64_t>},
    {"int32", 4, false, decode_plain<int32_t>},
    {"int16", 2, false, decode_plain<int16_t>},
    {"int8", 1, false, decode_plain<int8_t>},
    {"uint64", 8, false, decode_plain<uint64_t>},
    {"uint32", 4, false, decode_plain<uint32_t>},
    {"uint16", 2, false, decode_plain<uint16_t>},
    {"uint8", 1, false, decode_plain<uint8_t>},
    {"bool", 1, false, decode_plain<uint8_t>},
};

double total(const Lanes& lanes) { return std::accumulate(lanes.begin(), lanes.end(), 0.0); }

// A sum is finite only if all its values are, so most blocks need no test of each.
void add_values(std::span<const double> values, Figures& figures) {
  Lanes squares{};
  for (size_t at = 0; at < values.size(); at += kLanes) {
    for (size_t k = 0; k < kLanes; ++k) squares[k] += values[at + k] * values[at + k];
  }
  if (std::isfinite(total(squares))) {
    figures.squares += total(squares);
    return;
  }
  for (const double value : values) {
    figures.nan += std::isnan(value) ? 1 : 0;
    figures.inf += std::isinf(value) ? 1 : 0;
    figures.squares += std::isfinite(value) ? value * value : 0;
  }
}

void add_differences(std::span<const double> own, const Block& other, Figures& figures) {
  Lanes squares{}, largest{}, changed{};
  for (size_t at = 0; at < own.size(); at += kLanes) {
    for (size_t k = 0; k < kLanes; ++k) {
      const double difference = std::abs(own[at + k] - other[at + k]);
      squares[k] += difference * difference;
      largest[k] = difference > largest[k] ? difference : largest[k];
      changed[k] += difference != 0 ? 1.0 : 0.0;
    }
  }
  if (std::isfinite(total(squares))) {
    figures += {.changed = static_cast<uint64_t>(total(changed)),
                .max_difference = std::ranges::max(largest),
                .squared_differences = total(squares)};
    return;
  }
  for (size_t i = 0; i < own.size(); ++i) {
    const double a = own[i], b = other[i];
    const double difference = std::isfinite(a) && std::isfinite(b) ? std::abs(a - b) : 0;
    figures += {.changed = a == b || (std::isnan(a) && std::isnan(b)) ? 0U : 1U,
                .max_difference = difference,
                .squared_differences = difference * difference};
  }
}

// Counting the 256 codes is quicker than decoding each value.
Figures figures_of_bytes(Numbers own) {
  std::array<std::array<uint32_t, 256>, kLanes> counts{};
  const size_t whole = round_down(own.bytes.size(), kLanes);
  for (size_t at = 0; at < whole; at += kLanes) {
    for (size_t k = 0; k < kLanes; ++k) ++counts[k][own.bytes[at + k]];
  }
  for (const uint8_t code : own.bytes.subspan(whole)) ++counts[0][code];
  Figures figures;
  for (size_t code = 0; code < counts[0].size(); ++code) {
    uint64_t count = 0;
    for (const auto& lane : counts) count += lane[code];
    const auto byte = static_cast<uint8_t>(code);
    double value = 0;
    own.type->decode(&byte, 1, &value);
    figures += {std::isnan(value) ? count : 0, std::isinf(value) ? count : 0,
                std::isfinite(value) ? static_cast<double>(count) * value * value : 0};
  }
  return figures;
}

// A double does not hold all of their digits.
void compare_long_integers(Bytes own, Bytes other, bool is_signed, Figures& figures) {
  for (size_t at = 0; at < own.size(); at += sizeof(uint64_t)) {
    std::array<uint64_t, 2> both{};
    std::memcpy(both.data(), &own[at], sizeof both[0]);
    std::memcpy(&both[1], &other[at], sizeof both[1]);
    for (uint64_t& one : both) one ^= is_signed ? uint64_t{1} << 63 : 0;
    const auto difference = static_cast<double>(std::ranges::max(both) - std::ranges::min(both));
    figures += {.changed = difference != 0 ? 1U : 0U,
                .max_difference = difference,
                .squared_differences = difference * difference};
  }
}

}  // namespace

void Figures::operator+=(const Figures& more) {
  nan += more.nan;
  inf += more.inf;
  squares += more.squares;
  compared += more.compared;
  changed += more.changed;
  max_difference = std::max(max_difference, more.max_difference);
  squared_differences += more.squared_differences;
}

const NumberType* number_type(std::string_view dtype) {
  const NumberType* const found = std::ranges::find(kTypes, dtype, &NumberType::name);
  return found == std::end(kTypes) ? nullptr : found;
}

Figures figures_of(Numbers own, Numbers other) {
  if (own.type->width == 1 && other.type == nullptr) return figures_of_bytes(own);
  const size_t count = own.bytes.size() / own.type->width;
  Figures figures{.compared = other.type != nullptr ? count : 0};
  if (own.type == other.type && own.type->width == 8 && !own.type->is_float) {
    compare_long_integers(own.bytes, other.bytes, own.type->name == "int64", figures);
    other = {};
  }
  Block values, others;
  for (size_t at = 0; at < count; at += kBlock) {
    const size_t length = std::min(kBlock, count - at);
    const auto decode = [&](Numbers numbers, Block& block) {
      numbers.type->decode(&numbers.bytes[at * numbers.type->width], length, block.data());
      std::fill(block.begin() + length, block.begin() + round_up(length, kLanes), 0);
      return std::span(block).first(round_up(length, kLanes));
    };
    add_values(decode(own, values), figures);
    if (other.type == nullptr) continue;
    add_differences(std::span(values).first(decode(other, others).size()), others, figures);
  }
  return figures;
}

}  // namespace ckptfs::tensors
