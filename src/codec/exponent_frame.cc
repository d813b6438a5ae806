#include "exponent_frame.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <vector>

namespace ckptfs::codec {
namespace {

static_assert(std::endian::native == std::endian::little);

// A table of more symbols would itself have to be entropy-coded.
constexpr size_t kSymbols = 129;
constexpr unsigned kMaxBits = 11;
constexpr size_t kMaxBlock = 128 * kKiB;

// The magic number, and a single segment whose size follows in four bytes.
constexpr std::array<uint8_t, 5> kStart = {0x28, 0xb5, 0x2f, 0xfd, 0xa0};
constexpr size_t kBlockHeader = 3, kLiteralsHeader = 5, kJumpTable = 6;
constexpr uint64_t kCompressed = 2;
constexpr uint64_t kLiteralsKind = kCompressed | 3 << 2;  // Four streams, and sizes of 18 bits.

using Lengths = std::array<uint8_t, kSymbols>;

struct Code {
  std::array<uint16_t, kSymbols> bits{};
  Lengths lengths{};
  unsigned longest = 0;
  size_t last_symbol = 0;
};

// The format numbers the longest codes first, and by symbol within a length.
Code code_of(const Lengths& lengths) {
  Code code{.lengths = lengths, .longest = *std::max_element(lengths.begin(), lengths.end())};
  std::array<uint16_t, kMaxBits + 1> counts{};
  std::array<uint16_t, kMaxBits + 1> next{};
  for (const uint8_t length : lengths) ++counts[length];
  for (unsigned length = kMaxBits; length > 1; --length) {
    next[length - 1] = static_cast<uint16_t>((next[length] + counts[length]) / 2);
  }
  for (size_t symbol = 0; symbol < kSymbols; ++symbol) {
    if (lengths[symbol] == 0) continue;
    code.bits[symbol] = next[lengths[symbol]]++;
    code.last_symbol = symbol;
  }
  return code;
}

constexpr size_t kMinPlain = 16 * kKiB;
constexpr size_t kRun = 64;
constexpr size_t kSampledRuns = 128;

using Counts = std::array<uint32_t, kSymbols>;

// The least symbol that is not zero, and the greatest.
std::pair<size_t, size_t> range_of(Bytes block) {
  using Vector [[gnu::vector_size(16)]] = uint8_t;
  Vector below_least = ~Vector{};
  Vector greatest{};
  const auto take = [&](size_t at) {
    Vector symbols;
    std::memcpy(&symbols, &block[at], sizeof symbols);
    const Vector below = symbols - 1;
    below_least = below < below_least ? below : below_least;
    greatest = symbols > greatest ? symbols : greatest;
  };
#pragma GCC unroll 4
  for (size_t at = 0; at + sizeof(Vector) <= block.size(); at += sizeof(Vector)) take(at);
  take(block.size() - sizeof(Vector));
  std::pair<size_t, size_t> range{SIZE_MAX, 0};
  for (size_t i = 0; i < sizeof(Vector); ++i) {
    range = {std::min<size_t>(range.first, below_least[i] + 1),
             std::max<size_t>(range.second, greatest[i])};
  }
  return range;
}

// Gives every symbol that may occur a count: zero, and all from the least other to the greatest.
bool estimate_counts(Bytes block, Counts& counts) {
  const auto [first, last] = range_of(block);
  if (last == 0 || last >= kSymbols) return false;
  counts = {1};
  std::fill(&counts[first], &counts[last] + 1, 1);
  const size_t stride =
      (block.size() / kSampledRuns - 1) | 1;  // Odd, to miss no column of a matrix.
  for (size_t run = 0; run < kSampledRuns; ++run) {
    for (uint8_t symbol : block.subspan(run * stride, kRun)) ++counts[symbol];
  }
  return true;
}

// Huffman's lengths, with each count raised to at least `floor`.
Lengths code_lengths(const Counts& counts, uint32_t floor) {
  std::array<std::pair<uint32_t, size_t>, 2 * kSymbols> nodes{};  // A weight, and a leaf's symbol.
  size_t leaves = 0;
  for (size_t symbol = 0; symbol < kSymbols; ++symbol) {
    if (counts[symbol] > 0) nodes[leaves++] = {std::max(counts[symbol], floor), symbol};
  }
  std::sort(nodes.begin(), nodes.begin() + leaves);
  // Joined nodes come out in the order of their weights too, so two queues find the lightest.
  std::array<size_t, 2 * kSymbols> parents{};
  const size_t root = 2 * leaves - 2;
  for (size_t leaf = 0, joined = leaves, next = leaves; next <= root; ++next) {
    for (int child = 0; child < 2; ++child) {
      const bool take_leaf =
          leaf < leaves && (joined == next || nodes[leaf].first <= nodes[joined].first);
      const size_t taken = take_leaf ? leaf++ : joined++;
      nodes[next].first += nodes[taken].first;
      parents[taken] = next;
    }
  }
  std::array<uint8_t, 2 * kSymbols> depths{};
  Lengths lengths{};
  for (size_t node = root; node-- > 0;) {
    depths[node] = depths[parents[node]] + 1;
    if (node < leaves) lengths[nodes[node].second] = depths[node];
  }
  return lengths;
}

Code make_code(const Counts& counts) {
  for (uint32_t floor = 2;; ++floor) {
    const Lengths lengths = code_lengths(counts, floor);
    if (*std::max_element(lengths.begin(), lengths.end()) <= kMaxBits) return code_of(lengths);
  }
}

// For two symbols read as one number: both codes in the top bits, the earlier's above the later's,
// and their length in the lowest byte. Only the entries of symbols that have a code are valid, so
// few are written or ever cached.
const uint64_t* make_pair_table(const Code& code) {
  thread_local std::vector<uint64_t> table(kSymbols << 8);
  std::array<uint8_t, kSymbols> symbols{};
  size_t count = 0;
  for (uint8_t symbol = 0; symbol < kSymbols; ++symbol) {
    if (code.lengths[symbol] > 0) symbols[count++] = symbol;
  }
  for (const size_t later : std::span(symbols).first(count)) {
    for (const size_t earlier : std::span(symbols).first(count)) {
      const uint64_t bits = uint64_t{code.bits[earlier]} << code.lengths[later] | code.bits[later];
      const unsigned length = code.lengths[earlier] + code.lengths[later];
      table[later << 8 | earlier] = bits << (64 - length) | length;
    }
  }
  return table.data();
}

void put_number(uint8_t* at, uint64_t value, size_t bytes) { std::memcpy(at, &value, bytes); }

// Four bits for each symbol but the last, whose weight follows from the others'.
uint8_t* write_table(const Code& code, uint8_t* out) {
  const auto weight = [&](size_t symbol) {
    const bool listed = symbol < code.last_symbol && code.lengths[symbol] > 0;
    return listed ? code.longest + 1 - code.lengths[symbol] : 0;
  };
  *out++ = static_cast<uint8_t>(127 + code.last_symbol);
  for (size_t symbol = 0; symbol < code.last_symbol; symbol += 2) {
    *out++ = static_cast<uint8_t>(weight(symbol) << 4 | weight(symbol + 1));
  }
  return out;
}

// A stream is read from its end, which a set bit marks. Writes up to 8 bytes past that.
uint8_t* write_stream(const Code& code, const uint64_t* pairs, Bytes symbols, uint8_t* out) {
  constexpr unsigned kMaxAtOnce = 56;
  uint64_t pending = 0;
  unsigned pending_bits = 0;
  const auto put = [&](uint64_t bits, unsigned count) {
    pending |= bits << pending_bits;
    pending_bits += count;
    put_number(out, pending, sizeof pending);
    out += pending_bits / 8;
    pending >>= pending_bits & ~7U;
    pending_bits %= 8;
  };
  const auto put_top = [&](uint64_t codes, uint8_t count) { put(codes >> (64 - count), count); };
  const auto pair_at = [&](size_t at) {
    uint16_t index = 0;
    std::memcpy(&index, &symbols[at], sizeof index);
    return pairs[index];
  };
  size_t left = symbols.size();
  for (; left >= 8; left -= 8) {
    // Joined first, which keeps that out of the chain of steps that wait for each other.
    const uint64_t a = pair_at(left - 2), b = pair_at(left - 4);
    const uint64_t c = pair_at(left - 6), d = pair_at(left - 8);
    const uint64_t first = a >> (b & 63) | b, second = c >> (d & 63) | d;
    const auto second_bits = static_cast<uint8_t>(c + d);
    const auto bits = static_cast<uint8_t>(a + b + second_bits);
    if (bits <= kMaxAtOnce) [[likely]] {
      put_top(first >> second_bits | second, bits);
    } else {
      put_top(first, bits - second_bits);
      put_top(second, second_bits);
    }
  }
  for (; left > 0; --left) put(code.bits[symbols[left - 1]], code.lengths[symbols[left - 1]]);
  put(1, 1);
  return pending_bits > 0 ? out + 1 : out;
}

// Returns the block's end, or null.
uint8_t* write_block(Bytes plain, bool last, uint8_t* block, const uint8_t* limit) {
  constexpr size_t kSlack = 16;
  const size_t quarter = (plain.size() + 3) / 4;
  const auto has_room = [&](const uint8_t* at) {
    return static_cast<size_t>(limit - at) >= quarter * kMaxBits / 8 + kSlack;
  };
  Counts counts{};
  if (!has_room(block) || !estimate_counts(plain, counts)) return nullptr;
  const Code code = make_code(counts);
  const uint64_t* const pairs = make_pair_table(code);
  uint8_t* const literals = block + kBlockHeader + kLiteralsHeader;
  uint8_t* const jumps = write_table(code, literals);
  uint8_t* out = jumps + kJumpTable;
  for (size_t stream = 0; stream < 4; ++stream) {
    if (!has_room(out)) return nullptr;
    const Bytes rest = plain.subspan(stream * quarter);
    uint8_t* const end = write_stream(code, pairs, rest.first(std::min(quarter, rest.size())), out);
    if (stream < 3) put_number(jumps + 2 * stream, end - out, 2);
    out = end;
  }
  const uint64_t literals_size = out - literals;
  *out++ = 0;  // No sequences.
  const uint64_t size = out - block - kBlockHeader;
  if (size >= plain.size()) return nullptr;
  put_number(block, (last ? 1 : 0) | kCompressed << 1 | size << 3, kBlockHeader);
  put_number(block + kBlockHeader, kLiteralsKind | plain.size() << 4 | literals_size << 22,
             kLiteralsHeader);
  return out;
}

#ifdef __x86_64__
// The same code, with the shifts of BMI2. Not target_clones, which sanitizers cannot start with.
[[gnu::target("avx2,bmi2"), gnu::flatten]] uint8_t* write_block_bmi2(Bytes plain, bool last,
                                                                     uint8_t* block,
                                                                     const uint8_t* limit) {
  return write_block(plain, last, block, limit);
}
#endif

auto fastest_block_writer() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2")) return write_block_bmi2;
#endif
  return write_block;
}

}  // namespace

size_t write_exponent_frame(Bytes plain, MutableBytes frame) {
  if (plain.size() < kMinPlain || frame.size() < kMinPlain) return 0;
  uint8_t* out = std::copy(kStart.begin(), kStart.end(), frame.data());
  put_number(out, plain.size(), 4);
  out += 4;
  const size_t blocks = (plain.size() + kMaxBlock - 1) / kMaxBlock;
  for (size_t i = 0; i < blocks && out != nullptr; ++i) {
    const size_t begin = plain.size() * i / blocks;
    const size_t end = plain.size() * (i + 1) / blocks;
    out = fastest_block_writer()(plain.subspan(begin, end - begin), i + 1 == blocks, out,
                                 frame.data() + frame.size());
  }
  return out == nullptr ? 0 : out - frame.data();
}

}  // namespace ckptfs::codec
