#include "chunk.h"

#include <algorithm>

#include "records.h"

namespace ckptfs::store {

Bytes gather(const Chunk::Parts& parts) {
  thread_local Buffer scratch;
  const auto apart = [](const SharedBytes& a, const SharedBytes& b) {
    return std::to_address(a.bytes.end()) != b.bytes.data();
  };
  if (std::adjacent_find(parts.begin(), parts.end(), apart) == parts.end()) {
    return {parts.front().bytes.data(), std::to_address(parts.back().bytes.end())};
  }
  const MutableBytes plain = scratch.resize(kMaxChunkSize);
  auto end = plain.begin();
  for (const SharedBytes& part : parts) end = std::copy(part.bytes.begin(), part.bytes.end(), end);
  return {plain.begin(), end};
}

}  // namespace ckptfs::store
