#pragma once

#include <vector>

#include "ckptfs/formats/scanner.h"

// TensorFlow's checkpoints: bare tensors in PREFIX.data-K-of-M, and a table in PREFIX.index.
namespace ckptfs::formats {

constexpr size_t kMaxBundleIndexSize = 16 * kMiB;

// The tensors in shard K, given the whole index: ordered by offset, and disjoint. Each slice of a
// partitioned variable is a tensor. Empty if the index is not understood.
std::vector<Tensor> bundle_tensors(Bytes index, uint64_t shard);
// The same ones, in any order.
std::vector<View> bundle_views(Bytes index, uint64_t shard);

}  // namespace ckptfs::formats
