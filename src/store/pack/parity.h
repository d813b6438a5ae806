#pragma once

#include <optional>

#include "ckptfs/base/bytes.h"

// A pack ends with parity blocks, and a table of every block's hash. Block N is in stripe N modulo
// the number of parity blocks, and each stripe's blocks XOR to zero. So that many blocks in a row
// can be mended. docs/internals/format.md has the bytes.
namespace ckptfs::store {

// What follows this many bytes of a pack, in whole blocks. It never shrinks as they grow.
uint64_t parity_size(uint64_t data_size);

// About what this many bytes of chunks take in packs, and no less unless those are tiny.
inline uint64_t with_parity(uint64_t bytes) { return bytes + bytes / 100; }

// The bytes before the parity. None if no pack with parity has this size.
std::optional<uint64_t> data_size_of(uint64_t pack_size);

// Fills in the end of a pack.
void write_parity(MutableBytes pack);

bool has_sound_table(Bytes pack);

struct Mending {
  size_t damaged_blocks = 0;
  size_t lost_blocks = 0;  // Of those, the ones that share a stripe.
};

// Mends what it can. If the table is damaged, the parity is made anew from the data as it is, so
// the caller must verify what it reads.
Mending mend(MutableBytes pack);

}  // namespace ckptfs::store
