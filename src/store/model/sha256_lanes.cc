// GCC's reordering of the rounds' sums costs a tenth of their speed.
#ifndef __clang__
#pragma GCC optimize("no-tree-reassoc", "no-tree-ter")
#endif

#include "sha256_lanes.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include <array>
#include <cstring>
#include <utility>
#include <vector>

namespace ckptfs::store {
namespace {

#ifdef __x86_64__

// FIPS 180-4 has the constants, and the names a to h.
constexpr std::array<uint32_t, 8> kStart = {0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a,
                                            0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19};
constexpr std::array<uint32_t, 64> kRounds = {
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2};
constexpr size_t kBlock = 64;

void store_word(uint8_t* to, uint32_t word) {
  word = __builtin_bswap32(word);
  std::memcpy(to, &word, sizeof word);
}

// The last block of a message that fills its other blocks.
std::array<uint8_t, kBlock> padding_for(size_t size) {
  std::array<uint8_t, kBlock> block{0x80};
  store_word(&block[kBlock - 8], static_cast<uint32_t>(size >> 29));
  store_word(&block[kBlock - 4], static_cast<uint32_t>(size << 3));
  return block;
}

// Each vector holds one word of every message. These templates use the instruction set of the
// function that they are inlined into, and pass vectors by reference because that function's ABI
// differs from theirs.
using Words8 [[gnu::vector_size(32)]] = uint32_t;
using Words16 [[gnu::vector_size(64)]] = uint32_t;
using Octets32 [[gnu::vector_size(32)]] = uint8_t;
using Octets64 [[gnu::vector_size(64)]] = uint8_t;
template <class V>
constexpr size_t kLanes = sizeof(V) / 4;
#define ROTATED(x, bits) ((x) >> (bits) | (x) << (32 - (bits)))

template <class V, size_t... byte>
[[gnu::always_inline]] inline void swap_bytes(V& words, std::index_sequence<byte...> /*bytes*/) {
  using Octets = std::conditional_t<sizeof(V) == 32, Octets32, Octets64>;
  const auto octets = reinterpret_cast<Octets>(words);
  words = reinterpret_cast<V>(__builtin_shufflevector(octets, octets, (byte ^ 3)...));
}

// Reads a block of each message, and transposes them by interleaving.
template <class V, size_t... lane>
[[gnu::always_inline]] inline void load_blocks(const uint8_t* blocks,
                                               const std::array<size_t, kLanes<V>>& offsets,
                                               std::array<V, 16>& w,
                                               std::index_sequence<lane...> /*lanes*/) {
  constexpr size_t n = kLanes<V>;
#pragma GCC unroll 2
  for (size_t first = 0; first < 16; first += n) {
    std::array<V, n> rows;
#pragma GCC unroll 16
    for (size_t i = 0; i < n; ++i) {
      V row;
      std::memcpy(&row, blocks + offsets[i] + first * 4, sizeof row);
      __builtin_prefetch(blocks + offsets[i] + 2 * kBlock);
      swap_bytes(row, std::make_index_sequence<sizeof row>());
      rows[i] = row;
    }
#pragma GCC unroll 4
    for (size_t width = 1; width < n; width *= 2) {
      std::array<V, n> mixed;
#pragma GCC unroll 8
      for (size_t i = 0; i < n / 2; ++i) {
        const V low = rows[i];
        const V high = rows[i + n / 2];
        mixed[2 * i] = __builtin_shufflevector(low, high, (lane / 2 + lane % 2 * n)...);
        mixed[2 * i + 1] = __builtin_shufflevector(low, high, (n / 2 + lane / 2 + lane % 2 * n)...);
      }
      rows = mixed;
    }
#pragma GCC unroll 16
    for (size_t i = 0; i < n; ++i) w[first + i] = rows[i];
  }
}

template <class V>
[[gnu::always_inline]] inline void compress(std::array<V, 8>& state, std::array<V, 16>& w) {
  // Hide the table from the compiler, which would otherwise build each constant in a register.
  const uint32_t* rounds = kRounds.data();
  asm volatile("" : "+r"(rounds));
  auto [a, b, c, d, e, f, g, h] = state;
#pragma GCC unroll 64
  for (size_t t = 0; t < 64; ++t) {
    if (t >= 16) {
      const V far = w[(t - 15) % 16];
      const V near = w[(t - 2) % 16];
      w[t % 16] += (ROTATED(far, 7) ^ ROTATED(far, 18) ^ far >> 3) + w[(t - 7) % 16] +
                   (ROTATED(near, 17) ^ ROTATED(near, 19) ^ near >> 10);
    }
    const V first = h + rounds[t] + w[t % 16] + (((f ^ g) & e) ^ g) +
                    (ROTATED(e, 6) ^ ROTATED(e, 11) ^ ROTATED(e, 25));
    const V second = (ROTATED(a, 2) ^ ROTATED(a, 13) ^ ROTATED(a, 22)) + ((a & (b | c)) | (b & c));
    h = g, g = f, f = e, e = d + first;
    d = c, c = b, b = a, a = first + second;
  }
  state = {state[0] + a, state[1] + b, state[2] + c, state[3] + d,
           state[4] + e, state[5] + f, state[6] + g, state[7] + h};
}

template <class V>
[[gnu::always_inline]] inline void hash_in_vectors(const uint8_t* messages, size_t size,
                                                   std::span<Digest> digests) {
  const std::array padding = padding_for(size);
  std::array<V, 8> state;
  for (size_t i = 0; i < 8; ++i) state[i] = V{} + kStart[i];
  std::array<size_t, kLanes<V>> offsets{};  // Empty lanes repeat the first message.
  for (size_t lane = 0; lane < digests.size(); ++lane) offsets[lane] = lane * size;
  for (size_t at = 0; at <= size; at += kBlock) {
    if (at == size) offsets = {};
    std::array<V, 16> w;
    load_blocks(at < size ? messages + at : padding.data(), offsets, w,
                std::make_index_sequence<kLanes<V>>());
    compress(state, w);
  }
  for (size_t lane = 0; lane < digests.size(); ++lane) {
    for (size_t i = 0; i < 8; ++i) store_word(&digests[lane].bytes[4 * i], state[i][lane]);
  }
}

[[gnu::target("avx2")]] void hash_avx2(const uint8_t* messages, size_t size,
                                       std::span<Digest> digests) {
  hash_in_vectors<Words8>(messages, size, digests);
}

[[gnu::target("avx512f,avx512bw")]] void hash_avx512(const uint8_t* messages, size_t size,
                                                     std::span<Digest> digests) {
  hash_in_vectors<Words16>(messages, size, digests);
}

// Each SHA instruction waits for the one before it, so a second message runs in the gaps.
[[gnu::target("sha,sse4.1")]] void hash_sha(const uint8_t* messages, size_t size,
                                            std::span<Digest> digests) {
  using Words4 [[gnu::vector_size(16)]] = uint32_t;
  struct Lane {
    __m128i abef, cdgh;
    __m128i w[4];
  };
  const std::array padding = padding_for(size);
  const __m128i byte_order = _mm_set_epi32(0x0c0d0e0f, 0x08090a0b, 0x04050607, 0x00010203);
  const Lane start{_mm_set_epi32(kStart[0], kStart[1], kStart[4], kStart[5]),
                   _mm_set_epi32(kStart[2], kStart[3], kStart[6], kStart[7])};
  std::array state = {start, start};
  for (size_t at = 0; at <= size; at += kBlock) {
    std::array lanes = state;
#pragma GCC unroll 16
    for (size_t step = 0; step < 16; ++step) {
#pragma GCC unroll 2
      for (size_t i = 0; i < 2; ++i) {
        auto& [abef, cdgh, w] = lanes[i];
        __m128i& next = w[step % 4];
        if (step < 4) {
          const uint8_t* const block = at < size ? messages + i * size + at : padding.data();
          next = _mm_shuffle_epi8(_mm_loadu_si128(reinterpret_cast<const __m128i*>(block) + step),
                                  byte_order);
        } else {
          const __m128i last = w[(step + 3) % 4];
          next = _mm_add_epi32(_mm_sha256msg1_epu32(next, w[(step + 1) % 4]),
                               _mm_alignr_epi8(last, w[(step + 2) % 4], 4));
          next = _mm_sha256msg2_epu32(next, last);
        }
        const __m128i sum = _mm_add_epi32(
            next, _mm_loadu_si128(reinterpret_cast<const __m128i*>(&kRounds[4 * step])));
        cdgh = _mm_sha256rnds2_epu32(cdgh, abef, sum);
        abef = _mm_sha256rnds2_epu32(abef, cdgh, _mm_shuffle_epi32(sum, 0x0e));
      }
    }
#pragma GCC unroll 2
    for (size_t i = 0; i < 2; ++i) {
      state[i].abef = _mm_add_epi32(state[i].abef, lanes[i].abef);
      state[i].cdgh = _mm_add_epi32(state[i].cdgh, lanes[i].cdgh);
    }
  }
  for (size_t i = 0; i < 2; ++i) {
    const auto abef = reinterpret_cast<Words4>(state[i].abef);
    const auto cdgh = reinterpret_cast<Words4>(state[i].cdgh);
    const std::array words = {abef[3], abef[2], cdgh[3], cdgh[2],
                              abef[1], abef[0], cdgh[1], cdgh[0]};
    for (size_t word = 0; word < 8; ++word) store_word(&digests[i].bytes[4 * word], words[word]);
  }
}

#endif

std::vector<Sha256Lanes> choose([[maybe_unused]] bool only_the_fastest) {
  std::vector<Sha256Lanes> chosen;
#ifdef __x86_64__
  const bool has_sha = __builtin_cpu_supports("sha") && __builtin_cpu_supports("sse4.1");
  if (__builtin_cpu_supports("avx512bw"))
    chosen.push_back({"avx512", 16, has_sha ? 10U : 4U, hash_avx512});
  if (__builtin_cpu_supports("avx2") && !(only_the_fastest && has_sha))
    chosen.push_back({"avx2", 8, 4, hash_avx2});
  if (has_sha) chosen.push_back({"sha", 2, 2, hash_sha});
#endif
  return chosen;
}

}  // namespace

std::span<const Sha256Lanes> usable_sha256_lanes() {
  static const std::vector usable = choose(/*only_the_fastest=*/false);
  return usable;
}

std::span<const Sha256Lanes> fastest_sha256_lanes() {
  static const std::vector fastest = choose(/*only_the_fastest=*/true);
  return fastest;
}

}  // namespace ckptfs::store
