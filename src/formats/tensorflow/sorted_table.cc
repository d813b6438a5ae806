#include "sorted_table.h"

#include "ckptfs/base/wire.h"
#include "formats/input.h"

namespace ckptfs::formats {
namespace {

constexpr size_t kFooterSize = 48;
constexpr size_t kTrailerSize = 5;  // After each block: its compression, and a checksum.
constexpr size_t kRestartSize = 4;
constexpr size_t kMaxKeySize = 4 * kKiB;

// The block whose offset and size `handle` reads next.
std::optional<std::string_view> block_at(std::string_view table, WireReader& handle) {
  const uint64_t offset = handle.varint();
  const uint64_t size = handle.varint();
  if (!handle.ok() || offset > table.size() || size > table.size()) return std::nullopt;
  if (offset + size + kTrailerSize > table.size() || table[offset + size] != 0) return std::nullopt;
  return table.substr(offset, size);
}

// Entries, each sharing the start of the key before it; then restart points, and their count.
bool for_each_in_block(std::string_view block, const OnTableEntry& visit) {
  if (block.size() < kRestartSize) return false;
  const uint64_t count = little_endian(bytes_of(block), block.size() - kRestartSize, kRestartSize);
  const uint64_t restarts_size = (count + 1) * kRestartSize;
  if (restarts_size > block.size()) return false;
  WireReader in(block.substr(0, block.size() - restarts_size));
  for (std::string key; !in.finished();) {
    const uint64_t shared = in.varint();
    const uint64_t added = in.varint();
    const uint64_t value_size = in.varint();
    if (shared > key.size() || added > kMaxKeySize - shared) return false;
    key.resize(shared);
    key += in.raw(added);
    const std::string_view value = in.raw(value_size);
    if (!in.ok() || !visit(key, value)) return false;
  }
  return true;
}

}  // namespace

bool for_each_table_entry(std::string_view table, const OnTableEntry& visit) {
  if (table.size() < kFooterSize || !table.ends_with(kTableMagic)) return false;
  WireReader footer(table.substr(table.size() - kFooterSize));
  block_at(table, footer);  // Lists filters, which are of no use here.
  const auto index = block_at(table, footer);
  const char* read_up_to = table.data();
  return index && for_each_in_block(*index, [&](std::string_view /*key*/, std::string_view value) {
           WireReader handle(value);
           const auto block = block_at(table, handle);
           // Reading no byte twice keeps the time linear.
           if (!block || block->data() < read_up_to) return false;
           read_up_to = block->data() + block->size();
           return for_each_in_block(*block, visit);
         });
}

}  // namespace ckptfs::formats
