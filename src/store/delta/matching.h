#pragma once

#include "ckptfs/codec/delta.h"
#include "file_map.h"

// Which bytes of a newer save stand for which of an older one.
namespace ckptfs::store {

struct Match {
  FileMap::Slice slice;     // Of the older file.
  uint64_t new_offset = 0;  // Where the newer one has its bytes.
  Element element;          // Unknown unless the slice begins with one.

  Digest base;  // The chunk that holds most of those.
  codec::Alignment alignment;
  bool lines_up = false;  // It holds nearly all.
};

// One for each chunk of the older file that the newer one lacks, but has a counterpart of. A
// tensor's is the one of the same name and type, or else of the same position, type and size. Files
// of no known layout match by offset, if they have about the same size.
std::vector<Match> match_chunks(const FileMap& older, const FileMap& newer);

}  // namespace ckptfs::store
