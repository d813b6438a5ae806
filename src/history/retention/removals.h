#pragma once

#include "ckptfs/fs/live_filesystem.h"
#include "ckptfs/history/records.h"
#include "history/retention/clock.h"

// Records what is removed or overwritten, in the transaction that does it, at a constant cost.
namespace ckptfs::history {

// A removal waits this long before it is sorted, since its directory may be about to go too.
constexpr uint64_t kSortingDelaySeconds = 3;

Status record_removal(kv::Transaction& transaction, const fs::Place& place,
                      const fs::Remover& remover, const FilePolicy& files, Clock& clock);

// Records `old` if it is large and `now` has replaced its bytes. The caller must save `head`.
Status record_if_overwritten(kv::Transaction& transaction, Head& head, const Entry& old,
                             const Entry& now, const FilePolicy& files, Clock& clock);

// Also lets the version expire that stayed for the record's sake.
Status drop_removal(kv::Transaction& transaction, const VersionRecord& record);

// Whether removals that ended at `last` and ones that began at `next` are one sweep: at most 2
// seconds apart, or patiently, 10 minutes.
bool is_one_sweep(Timestamp last, Timestamp next, bool patiently);

// Removals are numbered by when they began, so that a scan finds those of a period.
uint64_t first_number_at(Timestamp began);
// Gives a removal a free number in its directory.
Status renumber(kv::Reader& reader, VersionRecord& record);

// For a record that moves out of a removed directory: whoever could not list and enter the
// directory must not find the record now.
void close_as(const fs::Inode& directory, fs::Inode& root);

}  // namespace ckptfs::history
