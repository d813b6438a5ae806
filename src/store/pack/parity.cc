#include "parity.h"

#include <algorithm>
#include <ranges>

#include "ckptfs/base/buffer.h"
#include "ckptfs/base/hash.h"
#include "ckptfs/base/little_endian.h"
#include "ckptfs/base/result.h"

namespace ckptfs::store {
namespace {

constexpr size_t kBlock = kIoAlignment;
// Two stripes mend any run of 4 KiB, and 17 any of 64 KiB. In an encrypted bucket that can spoil
// two frames of 64 KiB, which takes 33.
constexpr size_t kLeastStripes = 2;
constexpr size_t kMostStripes = 33;
constexpr size_t kBlockHashSize = 4;
constexpr size_t kTableHashSize = 8;

// In blocks.
struct Layout {
  size_t data = 0;
  size_t stripes = 0;
  size_t table = 0;

  size_t hashed() const { return data + stripes; }
  size_t total() const { return hashed() + table; }
};

Layout layout_for(size_t data) {
  const size_t table =
      round_up((data + kMostStripes) * kBlockHashSize + kTableHashSize, kBlock) / kBlock;
  return {data, std::clamp(data / 100, table + kLeastStripes, table + kMostStripes) - table, table};
}

std::optional<Layout> layout_of(uint64_t pack_size) {
  if (pack_size % kBlock != 0 || pack_size > UINT32_MAX) return std::nullopt;
  const size_t total = pack_size / kBlock;
  const auto sizes = std::views::iota(size_t{1}, total + 2);
  const Layout found = layout_for(*std::ranges::partition_point(
      sizes, [&](size_t data) { return layout_for(data).total() < total; }));
  return found.total() == total ? std::optional(found) : std::nullopt;
}

MutableBytes block_of(MutableBytes pack, size_t number) {
  return pack.subspan(number * kBlock, kBlock);
}

void add_block(uint8_t* __restrict sum, const uint8_t* __restrict block) {
  constexpr size_t kLine = 64;
  for (size_t line = 0; line < kBlock; line += kLine) {
    // A new pack is not in the CPU's cache, and this more than halves the time.
    __builtin_prefetch(block + 2 * kBlock + line, 0, 2);
    for (size_t i = 0; i < kLine; ++i) sum[line + i] ^= block[line + i];
  }
}

void put_little_endian(MutableBytes field, uint64_t value) {
  for (uint8_t& byte : field) byte = static_cast<uint8_t>(std::exchange(value, value >> 8));
}

uint64_t hash_of_table(Bytes table) {
  return fast_hash(table.first(table.size() - kTableHashSize));
}

}  // namespace

uint64_t parity_size(uint64_t data_size) {
  const Layout layout = layout_for(round_up(data_size, kBlock) / kBlock);
  return (layout.stripes + layout.table) * kBlock;
}

std::optional<uint64_t> data_size_of(uint64_t pack_size) {
  const std::optional<Layout> layout = layout_of(pack_size);
  return layout ? std::optional(layout->data * kBlock) : std::nullopt;
}

void write_parity(MutableBytes pack) {
  const Layout layout = layout_of(pack.size()).value();
  const MutableBytes table = pack.last(layout.table * kBlock);
  std::ranges::fill(pack.subspan(layout.data * kBlock), 0);
  for (size_t number = 0; number < layout.hashed(); ++number) {
    const Bytes block = block_of(pack, number);
    put_little_endian(table.subspan(number * kBlockHashSize, kBlockHashSize), fast_hash(block));
    if (number >= layout.data) continue;
    const size_t to_the_end = layout.hashed() - 1 - number;
    add_block(block_of(pack, number + round_down(to_the_end, layout.stripes)).data(), block.data());
  }
  put_little_endian(table.last(kTableHashSize), hash_of_table(table));
}

bool has_sound_table(Bytes pack) {
  const std::optional<Layout> layout = layout_of(pack.size());
  if (!layout) return false;
  const Bytes table = pack.last(layout->table * kBlock);
  return little_endian(table, table.size() - kTableHashSize, kTableHashSize) ==
         hash_of_table(table);
}

Mending mend(MutableBytes pack) {
  const std::optional<Layout> layout = layout_of(pack.size());
  if (!layout) return {};
  if (!has_sound_table(pack)) {
    write_parity(pack);
    return {.damaged_blocks = 1};
  }
  const Bytes table = pack.last(layout->table * kBlock);
  std::vector<std::vector<size_t>> damaged(layout->stripes);
  Mending mending;
  for (size_t number = 0; number < layout->hashed(); ++number) {
    const auto hash = static_cast<uint32_t>(fast_hash(block_of(pack, number)));
    if (hash == little_endian(table, number * kBlockHashSize, kBlockHashSize)) continue;
    damaged[number % layout->stripes].push_back(number);
    ++mending.damaged_blocks;
  }
  for (size_t stripe = 0; stripe < layout->stripes; ++stripe) {
    if (damaged[stripe].size() > 1) mending.lost_blocks += damaged[stripe].size();
    if (damaged[stripe].size() != 1) continue;
    const size_t lost = damaged[stripe].front();
    std::ranges::fill(block_of(pack, lost), 0);
    for (size_t number = stripe; number < layout->hashed(); number += layout->stripes) {
      if (number != lost) add_block(block_of(pack, lost).data(), block_of(pack, number).data());
    }
  }
  return mending;
}

}  // namespace ckptfs::store
