#include "journal.h"

#include <unordered_map>

#include "ckptfs/base/wire.h"
#include "writes.h"

namespace ckptfs::kv {

std::string encode_entry(uint64_t previous, uint64_t id, const Changes& changes) {
  WireWriter out;
  out.fixed64(previous).fixed64(id).varint(changes.tokens.size());
  for (const auto& token : changes.tokens) out.varint(token->number());
  append_writes(out, changes.writes);
  return out.take();
}

Result<JournalEntry> decode_entry(std::string_view record) {
  WireReader in(record);
  JournalEntry entry{in.fixed64(), in.fixed64()};
  for (uint64_t left = in.varint(); left > 0 && in.ok(); --left)
    entry.tokens.push_back(in.varint());
  entry.writes = read_writes(in);
  if (!in.ok()) return fail(Errc::corrupt, "a transaction in the spool is damaged");
  return entry;
}

std::vector<JournalEntry> entries_after(uint64_t last, std::vector<Spool::Record> records) {
  // Of two that follow the same one, the earlier is from a process whose work was given up.
  std::unordered_map<uint64_t, JournalEntry> by_previous;
  for (Spool::Record& record : records) {
    Result<JournalEntry> entry = decode_entry(record.bytes);
    if (!entry) continue;
    entry->hold = std::move(record.hold);
    const uint64_t previous = entry->previous;
    by_previous[previous] = std::move(*entry);
  }
  std::vector<JournalEntry> chain;
  while (auto next = by_previous.extract(last)) {
    last = next.mapped().id;
    chain.push_back(std::move(next.mapped()));
  }
  return chain;
}

}  // namespace ckptfs::kv
