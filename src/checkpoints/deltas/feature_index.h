#pragma once

#include "ckptfs/store/deltas.h"
#include "series_files.h"

// Finds files by what they hold. It is a hash table of a fixed size, so a look-up's cost does not
// depend on the store's. Entries hold no references. docs/internals/format.md gives the bytes.
namespace ckptfs::checkpoints {

constexpr size_t kMaxRelatives = 16;

struct IndexEntry {
  uint32_t tag = 0;  // The part of the feature that is not its slot.
  SeriesKey file;
};
Result<std::vector<IndexEntry>> decode_slot(std::string_view value);
std::string encode_slot(std::span<const IndexEntry> entries);

using IsGone = std::function<bool(const SeriesKey&)>;

// Up to kMaxRelatives files that share features with these.
Result<std::vector<SeriesKey>> find_relatives(kv::Engine& engine,
                                              std::span<const store::Features> features,
                                              const IsGone& is_gone);

Status add_to_index(kv::Engine& engine, const SeriesKey& file,
                    std::span<const store::Features> features, const IsGone& is_gone);

// Drops the entries of all files that are gone.
Status tidy_index(kv::Engine& engine, const IsGone& is_gone, Progress& progress);

}  // namespace ckptfs::checkpoints
