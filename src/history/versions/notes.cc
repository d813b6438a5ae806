#include "ckptfs/history/notes.h"

namespace ckptfs::history {
namespace {

WireWriter prefix_of(kv::Table table, InodeId directory) {
  WireWriter key = key_in(kv::Table::note);
  key.byte(static_cast<uint8_t>(table)).fixed64(directory.value);
  return key;
}

std::string key_of(const Note& note) {
  return prefix_of(note.table, note.directory).fixed64(note.number).raw(note.name).take();
}

Result<std::vector<Note>> notes_under(kv::Reader& reader, std::string prefix) {
  std::vector<Note> notes;
  TRY(for_each(reader, kv::Range::with_prefix(std::move(prefix)), [&](const kv::Row& row) {
    WireReader key = kv::fields_of(row.key);
    notes.push_back({static_cast<kv::Table>(key.byte()),
                     {key.fixed64()},
                     key.fixed64(),
                     std::string(key.rest()),
                     row.value});
    return Status();
  }));
  return notes;
}

}  // namespace

void save_note(kv::Transaction& transaction, const Note& note) {
  transaction.put(key_of(note), note.value);
}

void drop_note(kv::Transaction& transaction, const Note& note) { transaction.remove(key_of(note)); }

Status drop_notes(kv::Transaction& transaction, const VersionRecord& record) {
  for (const Note& note : TRY(notes_on(transaction, record))) drop_note(transaction, note);
  return {};
}

Result<std::vector<Note>> notes_in(kv::Reader& reader, kv::Table table, InodeId directory) {
  return notes_under(reader, prefix_of(table, directory).take());
}

Result<std::vector<Note>> notes_on(kv::Reader& reader, const VersionRecord& record) {
  return notes_under(reader,
                     prefix_of(record.table, record.directory).fixed64(record.number).take());
}

}  // namespace ckptfs::history
