#pragma once

#include "ckptfs/codec/delta.h"
#include "file_map.h"

// Pairs a slice of an older save with the corresponding bytes of a newer save.
namespace ckptfs::store {

struct Match {
  FileMap::Slice slice;     // Of the older file.
  uint64_t new_offset = 0;  // The same bytes' offset in the newer file.
  Element element;          // Unknown unless the slice starts on an element.

  Digest base;  // The newer chunk that overlaps them most.
  codec::Alignment alignment;
  bool lines_up = false;  // `base` covers nearly all of them.
};

// A match for each chunk of the older file that the newer file lacks but has a counterpart of.
// Tensors match by their sketches, by name and type, or else by position, type and size. Files of
// no known layout match by offset, if they have about the same size.
std::vector<Match> match_chunks(const FileMap& older, const FileMap& newer);

}  // namespace ckptfs::store
