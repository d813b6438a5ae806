#include <cstring>
#include <optional>

#include "ckptfs/base/little_endian.h"
#include "exponent_frame.h"
#include "huffman_format.h"

namespace ckptfs::codec {
namespace {

using namespace huffman;

// What some bits decode to. From the lowest byte: how many bits that takes, six bytes for the
// symbols, and how many those are.
using Entry = uint64_t;
constexpr Entry kSymbolBytes = 0x00ffffffffffff00;
constexpr size_t kMaxPerEntry = 6;
constexpr unsigned kCountShift = 56;

// The table for windows of n bits starts at index 2^n.
using Tables = std::array<Entry, 2 << kMaxBits>;

// A round is as many lookups as one word has bits for. Each stores a whole entry.
constexpr size_t kLookups = 5;
constexpr size_t kRoundBits = kLookups * kMaxBits;
constexpr size_t kRoundBytes = (kLookups - 1) * kMaxPerEntry + sizeof(Entry);

// A Huffman stream, read backwards. Positions are in bits, from eight bytes before the block's
// first stream.
struct Stream {
  size_t start;
  size_t position;
  uint8_t* out;
  uint8_t* out_end;
};

uint64_t take_number(Bytes& bytes, size_t size) {
  const uint64_t value = little_endian(bytes, 0, size);
  bytes = bytes.subspan(size);
  return value;
}

// Four bits for each symbol but the last, whose weight fills the code up.
std::optional<Code> take_code(Bytes& bytes) {
  if (bytes.empty() || bytes[0] < 128) return std::nullopt;
  const size_t listed = take_number(bytes, 1) - 127;
  if (bytes.size() < (listed + 1) / 2) return std::nullopt;
  Lengths weights{};
  unsigned total = 0;
  for (size_t symbol = 0; symbol < listed; ++symbol) {
    weights[symbol] = bytes[symbol / 2] >> (symbol % 2 == 0 ? 4 : 0) & 15;
    total += 1U << weights[symbol] >> 1;
  }
  bytes = bytes.subspan((listed + 1) / 2);
  const unsigned longest = std::bit_width(total);
  const unsigned rest = (1U << longest) - total;
  if (total == 0 || longest > kMaxBits || !std::has_single_bit(rest)) return std::nullopt;
  weights[listed] = static_cast<uint8_t>(std::bit_width(rest));
  Lengths lengths{};
  for (size_t symbol = 0; symbol <= listed; ++symbol) {
    if (weights[symbol] > 0) lengths[symbol] = static_cast<uint8_t>(longest + 1 - weights[symbol]);
  }
  const Code code = code_of(lengths);
  return code.longest == longest ? std::optional(code) : std::nullopt;
}

Entry without_last_symbol(Entry entry, const Code& code) {
  const uint64_t symbol = entry >> 8 * kMaxPerEntry & 0xff;
  return entry - (uint64_t{1} << kCountShift | symbol << 8 * kMaxPerEntry | code.lengths[symbol]);
}

// A window decodes to its first symbol, and then to what the rest of it does.
void fill_table(const Code& code, unsigned window, Tables& tables) {
  Entry* const table = &tables[size_t{1} << window];
  if (window < code.longest) std::fill_n(table, size_t{1} << window, 0);
  for (size_t symbol = 0; symbol <= code.last_symbol; ++symbol) {
    const unsigned length = code.lengths[symbol];
    if (length == 0 || length > window) continue;
    const size_t rests = size_t{1} << (window - length);
    const Entry first = uint64_t{1} << kCountShift | symbol << 8 | length;
    Entry* const entries = table + code.bits[symbol] * rests;
    for (size_t bits = 0; bits < rests; ++bits) {
      Entry rest = tables[rests + bits];
      if (rest >> kCountShift == kMaxPerEntry) rest = without_last_symbol(rest, code);
      entries[bits] = first + ((rest & kSymbolBytes) << 8) + (rest & ~kSymbolBytes);
    }
  }
}

const Entry* make_table(const Code& code, Tables& tables) {
  unsigned shortest = kMaxBits;
  for (const unsigned length : code.lengths) {
    if (length > 0) shortest = std::min(shortest, length);
  }
  for (unsigned window = 0; window <= kMaxBits - shortest; ++window) {
    fill_table(code, window, tables);
  }
  fill_table(code, kMaxBits, tables);
  return &tables[1 << kMaxBits];
}

// At least 57 bits from before the position, at the top of a word.
uint64_t bits_before(const uint8_t* base, size_t position) {
  uint64_t word = 0;
  std::memcpy(&word, base + (position + 7) / 8 - sizeof word, sizeof word);
  return word << (-position & 7);
}

// Decodes until one stream nears its end. The streams are interleaved, since each lookup in a
// stream waits for the one before it.
template <size_t kCount>
void decode_most(const uint8_t* base, const Entry* table, std::span<Stream, kCount> streams) {
  while (true) {
    size_t rounds = SIZE_MAX;
    std::array<uint8_t*, kCount> outs{};
    for (size_t i = 0; i < kCount; ++i) {
      const auto& [start, position, out, out_end] = streams[i];
      rounds = std::min({rounds, (position - start) / kRoundBits, (out_end - out) / kRoundBytes});
      outs[i] = out;
    }
    if (rounds == 0) return;
    for (; rounds > 0; --rounds) {
      std::array<uint64_t, kCount> words{};
      // The low bit is a sentinel: its position afterwards counts the bits consumed.
#pragma GCC unroll 4
      for (size_t i = 0; i < kCount; ++i) words[i] = bits_before(base, streams[i].position) | 1;
#pragma GCC unroll 20
      for (size_t lookup = 0; lookup < kLookups * kCount; ++lookup) {
        const size_t i = lookup % kCount;
        const Entry entry = table[words[i] >> (64 - kMaxBits)];
        const uint64_t symbols = std::rotr(entry, 8);
        words[i] <<= entry & 63;
        std::memcpy(outs[i], &symbols, sizeof symbols);
        outs[i] += entry >> kCountShift;
      }
#pragma GCC unroll 4
      for (size_t i = 0; i < kCount; ++i) streams[i].position -= std::countr_zero(words[i]);
    }
#pragma GCC unroll 4
    for (size_t i = 0; i < kCount; ++i) streams[i].out = outs[i];
  }
}

bool decode_rest(const uint8_t* base, const Entry* table, const Code& code, Stream stream) {
  decode_most(base, table, std::span<Stream, 1>(&stream, 1));
  for (; stream.out < stream.out_end; ++stream.out) {
    const Entry entry = table[bits_before(base, stream.position) >> (64 - kMaxBits)];
    *stream.out = static_cast<uint8_t>(entry >> 8);
    if (code.lengths[*stream.out] > stream.position - stream.start) return false;
    stream.position -= code.lengths[*stream.out];
  }
  return stream.position == stream.start;
}

// Headers come before `literals`, so the eight bytes before any stream can be read.
bool read_literals(Bytes literals, MutableBytes plain) {
  const std::optional<Code> code = take_code(literals);
  const size_t quarter = (plain.size() + 3) / 4;
  if (!code || literals.size() < kJumpTable || 3 * quarter >= plain.size()) return false;
  const uint64_t jumps = take_number(literals, kJumpTable);
  const uint8_t* const base = literals.data() - 8;
  std::array<Stream, 4> streams{};
  for (size_t i = 0; i < streams.size(); ++i) {
    const size_t size = i < 3 ? jumps >> 16 * i & 0xffff : literals.size();
    if (size == 0 || size > literals.size() || literals[size - 1] == 0) return false;
    const size_t start = 8 * (literals.data() - base);
    streams[i] = {start, start + 8 * size - std::countl_zero(literals[size - 1]) - 1,
                  plain.data() + i * quarter,
                  plain.data() + std::min(plain.size(), (i + 1) * quarter)};
    literals = literals.subspan(size);
  }
  Tables tables;
  const Entry* const table = make_table(*code, tables);
  decode_most(base, table, std::span(streams));
  for (const Stream& stream : streams) {
    if (!decode_rest(base, table, *code, stream)) return false;
  }
  return true;
}

#ifdef __x86_64__
[[gnu::target("bmi,bmi2"), gnu::flatten]] bool read_literals_bmi2(Bytes literals,
                                                                  MutableBytes plain) {
  return read_literals(literals, plain);
}
#endif

auto fastest_literals_reader() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2")) return read_literals_bmi2;
#endif
  return read_literals;
}

}  // namespace

bool read_exponent_frame(Bytes frame, MutableBytes plain) {
  if (frame.size() < kStart.size() + 4 || !text_of(frame).starts_with(text_of(kStart))) {
    return false;
  }
  frame = frame.subspan(kStart.size());
  if (take_number(frame, 4) != plain.size()) return false;
  for (bool last = false; !last;) {
    if (frame.size() < kBlockHeader + kLiteralsHeader) return false;
    const uint64_t block = take_number(frame, kBlockHeader);
    const uint64_t literals = take_number(frame, kLiteralsHeader);
    const size_t plain_size = literals >> 4 & 0x3ffff, size = literals >> 22;
    const bool only_literals = block >> 1 == ((kLiteralsHeader + size + 1) << 2 | kCompressed) &&
                               (literals & 15) == kLiteralsKind && size < frame.size() &&
                               frame[size] == 0;
    if (!only_literals || size >= plain_size || plain_size > std::min(kMaxBlock, plain.size()) ||
        !fastest_literals_reader()(frame.first(size), plain.first(plain_size))) {
      return false;
    }
    frame = frame.subspan(size + 1);
    plain = plain.subspan(plain_size);
    last = (block & 1) != 0;
  }
  return frame.empty() && plain.empty();
}

}  // namespace ckptfs::codec
