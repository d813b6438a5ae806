#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "ckptfs/base/clock.h"
#include "ckptfs/base/progress.h"
#include "ckptfs/store/content.h"

namespace ckptfs::store {

// Sizes after each stage of space saving, in order.
struct Usage {
  uint64_t written_bytes = 0;     // The files' sizes.
  uint64_t data_bytes = 0;        // Without holes.
  uint64_t unique_bytes = 0;      // Each chunk once; a chunk that is partly used counts in full.
  uint64_t compressed_bytes = 0;  // Each encoded on its own.
  uint64_t stored_bytes = 0;      // With deltas.
};

struct PackTotals {
  uint64_t packs = 0;
  uint64_t bytes = 0;
  uint64_t dead_bytes = 0;  // Of chunks that were freed, but share a pack with live ones.
};

// Why a pack that nothing uses is still there.
enum class Retired : uint8_t {
  freed,      // A shared database that is restored may need it again.
  set_aside,  // It is whole, and the database does not know it.
};

struct RetiredTotals {
  uint64_t packs = 0;
  uint64_t bytes = 0;
  Timestamp last_due;  // When all will be gone.
};

// Measures and verifies contents for one report. It remembers every chunk that it has met, in
// about 100 bytes each. Not thread-safe.
class Inspector {
 public:
  virtual ~Inspector() = default;

  // The space the content adds to those already measured. Waits until the content is durable.
  virtual Result<Usage> measure(const ContentPtr& content) = 0;

  // Tags every chunk of the content with `bits`. Unrelated to the collector's tags.
  virtual Status tag(const ContentPtr& content, uint8_t bits) = 0;

  // From now on, a delta counts as whole unless a tagged content has its base.
  virtual void ignore_untagged_bases() = 0;

  // The stored bytes for each combination of tag bits.
  virtual std::map<uint8_t, uint64_t> tagged_bytes() = 0;

  // The bytes that freeing this content would free, after those that were given before. Changes
  // nothing. Errc::not_found if the content is not durable yet, or is gone.
  virtual Result<uint64_t> bytes_freed_by(ContentId id) = 0;

  virtual Result<PackTotals> pack_totals() = 0;
  virtual Result<RetiredTotals> retired_totals(Retired reason) = 0;

  // Checks the content's records and its packs' indexes, and fails with the first problem. With
  // `read_data`, also decodes each chunk and compares its SHA-256.
  virtual Status verify(const ContentPtr& content, bool read_data, Progress& progress) = 0;

  // Recounts every reference in the store, given those from outside, and lists what disagrees.
  // Nothing may change the store meanwhile.
  virtual Result<std::vector<std::string>> audit(
      std::unordered_map<ContentId, uint64_t> references) = 0;
};

}  // namespace ckptfs::store
