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

// Goes by final names. A rank or shard belongs to the series, as do the numbers of a run's
// directory and of all above a step's. None if the file's final name cannot be told.
std::optional<Lineage> lineage_of(std::span<const std::string> path);

}  // namespace ckptfs::conventions
