#include "chunk_digest.h"

#include <algorithm>
#include <vector>

namespace ckptfs::store {

Digest chunk_digest(Bytes plain, std::span<const Sha256Lanes> kernels) {
  constexpr size_t kLeafSize = 16 * kKiB;
  std::vector<Digest> leaves(round_up(plain.size(), kLeafSize) / kLeafSize);
  const size_t whole = plain.size() / kLeafSize;
  size_t done = 0;
  for (const Sha256Lanes& kernel : kernels) {
    while (whole - done >= kernel.fewest) {
      const size_t count = std::min(kernel.lanes, whole - done);
      kernel.hash(&plain[done * kLeafSize], kLeafSize, {&leaves[done], count});
      done += count;
    }
  }
  for (; done < leaves.size(); ++done) {
    const Bytes rest = plain.subspan(done * kLeafSize);
    leaves[done] = sha256(rest.first(std::min(kLeafSize, rest.size())));
  }
  return sha256({reinterpret_cast<const uint8_t*>(leaves.data()), leaves.size() * sizeof(Digest)});
}

}  // namespace ckptfs::store
