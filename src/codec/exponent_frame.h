#pragma once

#include "ckptfs/base/bytes.h"

namespace ckptfs::codec {

// Writes an ordinary zstd frame (RFC 8878) of Huffman-coded literals, with codes made from a
// sample. libzstd counts every byte first, which on a plane of exponents takes longer than coding
// them.
//
// Returns the frame's size, or 0 if `plain` is short, has a byte above 128 or does not shrink.
size_t write_exponent_frame(Bytes plain, MutableBytes frame);

}  // namespace ckptfs::codec
