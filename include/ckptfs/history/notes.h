#pragma once

#include "ckptfs/history/records.h"

// Data that another module attaches to a version or a set-aside record. A note holds no references,
// and is dropped with its record.
namespace ckptfs::history {

struct Note {
  kv::Table table = kv::Table::version;
  InodeId directory;
  uint64_t number = 0;
  std::string name;
  std::string value;
};

void save_note(kv::Transaction& transaction, const Note& note);
void drop_note(kv::Transaction& transaction, const Note& note);
Status drop_notes(kv::Transaction& transaction, const VersionRecord& record);

// In the order of their numbers.
Result<std::vector<Note>> notes_in(kv::Reader& reader, kv::Table table, InodeId directory);
Result<std::vector<Note>> notes_on(kv::Reader& reader, const VersionRecord& record);

}  // namespace ckptfs::history
