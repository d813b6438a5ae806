#pragma once

#include <functional>

// Places where a test can hold a thread, to force a race without sleeping.
namespace ckptfs::store {

enum class FaultPoint {
  chunk_hashed,     // Ingest has a digest, and has not pinned it.
  duplicate_found,  // Ingest has pinned the chunk and seen its record; no reference yet.
  garbage_listed,   // The collector has listed unused chunks, and has not claimed them.
  garbage_claimed,  // The collector has claimed the chunks, and has not removed their records.
  packs_forgotten,  // The records of empty packs are removed, but not yet the packs themselves.
};

// For the whole process; null for none. Thread-safe.
void set_fault_hook(std::function<void(FaultPoint)> hook);

void pass_fault_point(FaultPoint point);

}  // namespace ckptfs::store
