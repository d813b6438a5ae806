#pragma once

#include "ckptfs/store/store.h"
#include "store/model/pin_table.h"

// Frees the records of contents and chunks that are unused and not pinned. Their packs are the
// repacker's business. One sweep at a time.
namespace ckptfs::store {

Status sweep(const Backing& backing, Pins& pins, const Cancellation& cancellation);

// The same within one transaction and without claiming anything, for the caller to look at and
// then abandon.
Status simulate_sweep(kv::Transaction& transaction, Pins& pins);

}  // namespace ckptfs::store
