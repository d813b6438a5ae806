#pragma once

#include "ckptfs/kv/buffered_transaction.h"
#include "ckptfs/kv/spool.h"

// The commit queue's transactions in the spool. Each names the one before it, and the database
// names the last that it holds, so a stale or torn journal can never be applied out of turn.
namespace ckptfs::kv {

struct JournalEntry {
  uint64_t previous = 0;
  uint64_t id = 0;
  Writes writes;
  std::vector<uint64_t> tokens;
  Spool::Hold hold;
};

std::string encode_entry(uint64_t previous, uint64_t id, const Changes& changes);
Result<JournalEntry> decode_entry(std::string_view record);
// The entries that follow `last` without a gap, in order.
std::vector<JournalEntry> entries_after(uint64_t last, std::vector<Spool::Record> records);

}  // namespace ckptfs::kv
