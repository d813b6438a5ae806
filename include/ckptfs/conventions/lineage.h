#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace ckptfs::conventions {

// Paths that differ only in their numbers may be successive saves of one file.
struct Lineage {
  std::string series;             // What those paths have in common.
  std::vector<uint64_t> numbers;  // Later saves have greater ones. Metrics are left out.
};

// Temporary names count as their final ones. Rank and shard numbers stay in the series, as do the
// numbers in a run's directory and in any directory above a step's. None if the file's final name
// is not known.
std::optional<Lineage> lineage_of(std::span<const std::string> path);

}  // namespace ckptfs::conventions
