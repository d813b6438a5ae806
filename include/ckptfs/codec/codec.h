#pragma once

#include "ckptfs/base/bytes.h"
#include "ckptfs/base/element.h"
#include "ckptfs/base/result.h"

// A chunk's plain bytes to its stored bytes and back. docs/internals/codec.md describes the stored
// form. Thread-safe: each calling thread keeps working memory of its own, a few times the largest
// chunk.
namespace ckptfs::codec {

// The room that encode() needs.
size_t encode_bound(size_t plain_size);

// Returns the stored size, which is at most one byte more than the plain one. `plain` starts on an
// element's boundary if the width is given; an unknown width and its phase are guessed.
size_t encode(Bytes plain, Element element, MutableBytes stored);

// `plain` has the size of the original. Safe on any input, but damage may go unnoticed.
Status decode(Bytes stored, MutableBytes plain);

}  // namespace ckptfs::codec
