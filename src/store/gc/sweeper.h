#pragma once

#include "ckptfs/store/store.h"
#include "store/model/pin_table.h"

// Frees the records of contents and chunks that are unused and not pinned. The Repacker frees their
// packs. Only one sweep may run at a time.
namespace ckptfs::store {

Status sweep(const Backing& backing, Pins& pins, const Cancellation& cancellation);

// A dry run of sweep() within one transaction, claiming nothing. The caller inspects the
// transaction and then abandons it.
Status simulate_sweep(kv::Transaction& transaction, Pins& pins);

}  // namespace ckptfs::store
