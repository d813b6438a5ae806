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
};

using StoragesByKey = std::map<std::string, Storage, std::less<>>;

// The storages that a walked torch pickle refers to; none if any is not understood.
std::optional<StoragesByKey> find_storages(const pickle::Walker& walker);

}  // namespace ckptfs::formats
