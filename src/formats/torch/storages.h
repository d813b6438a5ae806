#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "formats/pickle/walker.h"

namespace ckptfs::formats {

struct Storage {
  std::string name;  // The path to its first tensor; empty if there is none within the bounds.
  uint64_t size = 0;
  uint64_t item_count = 0;
  Element element;
  std::vector<View> views;  // If they are wanted. Their offsets count from the storage's start.
};

using StoragesByKey = std::map<std::string, Storage, std::less<>>;

// The storages that a walked torch pickle refers to; none if any is not understood.
std::optional<StoragesByKey> find_storages(const pickle::Walker& walker, const Findings& findings);

// Gives the storage's views to `findings`.
[[nodiscard]] bool describe(Storage& storage, uint64_t offset, Findings& findings);

// None unless it is a tuple of at most kMaxRank counts.
std::optional<Shape> shape_of(const pickle::Graph& graph, pickle::Value tuple);

}  // namespace ckptfs::formats
