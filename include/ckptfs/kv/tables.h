#pragma once

#include "ckptfs/base/wire.h"
#include "ckptfs/kv/engine.h"

namespace ckptfs::kv {

// The first byte of every key. docs/internals/format.md describes each table.
enum class Table : uint8_t {
  store = '!',
  counter = '#',
  shipping = '<',
  outbox = '>',

  chunk = 'C',
  unused_chunk = 'D',
  base_only_chunk = 'E',
  content = 'F',
  content_references = 'G',
  unused_content = 'H',
  pack = 'P',
  scrub = 'S',
  retired_pack = 'X',

  changed_directory = 'b',
  changed_name = 'c',
  directory_entry = 'd',
  due_truncation = 'T',
  inode = 'i',
  extra_link = 'l',
  orphan = 'o',
  attribute = 'x',
  locks = 'f',
  writers = 'w',

  feature = 'L',
  unrelated_file = 'Q',
  pending_removal = 'R',
  superseded = 'U',
  note = 'a',
  expiry = 'e',
  set_aside = 'g',
  head = 'h',
  trash = 'j',
  interrupted = 'k',
  moved_directory = 'm',
  save = 'n',
  policy = 'p',
  unpaired_save = 'q',
  tree_references = 'r',
  snapshot = 's',
  tree = 't',
  unused_tree = 'u',
  version = 'v',

  writer = 'y',
  watched_writer = 'z',

  // These sort last, so that a commit locks them last.
  pins = '|',
  lease = '}',
  member = '~',
};

inline WireWriter key_in(Table table) {
  WireWriter key;
  key.byte(static_cast<uint8_t>(table));
  return key;
}

template <class Id>
std::string key_of(Table table, Id id) {
  return key_in(table).fixed64(id.value).take();
}

inline std::string counter_key(std::string_view name) {
  return key_in(Table::counter).raw(name).take();
}

// Reads a key's fields, after the table's byte.
inline WireReader fields_of(std::string_view key) { return WireReader(key.substr(1)); }

inline Range all_of(Table table) { return Range::with_prefix(key_in(table).take()); }

}  // namespace ckptfs::kv
