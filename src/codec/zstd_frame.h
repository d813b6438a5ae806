#pragma once

#include "ckptfs/base/bytes.h"
#include "ckptfs/base/result.h"

// Single zstd frames, with contexts that each thread keeps.
namespace ckptfs::codec {

// Both modes write standard frames.
enum class ZstdMode { huffman_only, level_1 };

size_t frame_bound(size_t plain_size);

// `frame` has room for frame_bound(). Returns the size used.
size_t compress_frame(Bytes plain, ZstdMode mode, MutableBytes frame);

// Fails unless `frame` is exactly one frame, and fills `plain` exactly.
Status decompress_frame(Bytes frame, MutableBytes plain);

}  // namespace ckptfs::codec
