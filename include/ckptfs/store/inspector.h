#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "ckptfs/base/progress.h"
#include "ckptfs/store/content.h"

namespace ckptfs::store {

// Each figure is what is left of the one before it.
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

// Measures and verifies contents for one report. It remembers every chunk that it has met, in
// about 100 bytes each. Not thread-safe.
class Inspector {
 public:
  virtual ~Inspector() = default;

  // What the content adds to those measured before it. Waits until it is durable.
  virtual Result<Usage> measure(const ContentPtr& content) = 0;

  // Adds these bits to the marks of all that the content holds.
  virtual Status mark(const ContentPtr& content, uint8_t bits) = 0;

  // The stored bytes that have each combination of marks.
  virtual std::map<uint8_t, uint64_t> marked_bytes() = 0;

  virtual Result<PackTotals> pack_totals() = 0;

  // Fails with what is wrong. Looks at records and at the packs' indexes; with `read_data` it also
  // decodes each chunk and compares its SHA-256.
  virtual Status verify(const ContentPtr& content, bool read_data, Progress& progress) = 0;

  // Recounts every reference in the store, given those from outside, and lists what disagrees.
  // Nothing may change the store meanwhile.
  virtual Result<std::vector<std::string>> audit(
      std::unordered_map<ContentId, uint64_t> references) = 0;
};

}  // namespace ckptfs::store
