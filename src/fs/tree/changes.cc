#include "ckptfs/fs/changes.h"

#include "ckptfs/kv/tables.h"

namespace ckptfs::fs {
namespace {

using kv::Table;

Result<ChangedDirectory> decode(InodeId id, std::string_view value) {
  WireReader in(value);
  const uint64_t flags = in.varint();
  ChangedDirectory directory{id, in.time(), flags == 1, in.fixed64()};
  if (flags > 1 || !in.finished()) {
    return fail(Errc::corrupt, "the journal of directory {} is damaged", id.value);
  }
  return directory;
}

std::string names_prefix(const ChangedDirectory& directory) {
  return key_in(Table::changed_name)
      .fixed64(directory.id.value)
      .fixed64(directory.generation)
      .take();
}

}  // namespace

Status note_change(kv::Transaction& transaction, const Place& place, ChangeKind kind) {
  const Timestamp now = wall_time();
  const uint64_t generation = static_cast<uint64_t>(now.seconds) << 30 | now.nanoseconds;
  ChangedDirectory directory =
      TRY(find_changed_directory(transaction, place.directory))
          .value_or(ChangedDirectory{.id = place.directory, .generation = generation});
  if (kind != ChangeKind::log) directory.last_change = now;
  if (kind == ChangeKind::tensors) directory.has_new_tensors = true;
  save_changed_directory(transaction, directory);
  transaction.put(names_prefix(directory) + place.name, "");
  return {};
}

Status save_changed_inode(kv::Transaction& transaction, const Inode& inode, ChangeKind kind) {
  save_inode(transaction, inode);
  if (inode.names == 0 || inode.id == kRoot) return {};
  if (inode.names > 1) {
    for (const Place& place : TRY(extra_links(transaction, inode.id, kMaxLinks))) {
      TRY(note_change(transaction, place, kind));
    }
  }
  return note_change(transaction, inode.place, kind);
}

Result<std::optional<ChangedDirectory>> find_changed_directory(kv::Reader& reader, InodeId id) {
  const auto value = TRY(reader.get(key_of(Table::changed_directory, id)));
  if (!value) return std::nullopt;
  return TRY(decode(id, *value));
}

Result<std::vector<ChangedDirectory>> changed_directories(kv::Reader& reader, size_t limit) {
  std::vector<ChangedDirectory> directories;
  for (const kv::Row& entry : TRY(reader.scan(all_of(Table::changed_directory), limit))) {
    directories.push_back(TRY(decode({kv::fields_of(entry.key).fixed64()}, entry.value)));
  }
  return directories;
}

void save_changed_directory(kv::Transaction& transaction, const ChangedDirectory& directory) {
  WireWriter out;
  out.varint(directory.has_new_tensors ? 1 : 0)
      .time(directory.last_change)
      .fixed64(directory.generation);
  transaction.put(key_of(Table::changed_directory, directory.id), out.take());
}

Result<std::vector<std::string>> changed_names(kv::Reader& reader,
                                               const ChangedDirectory& directory) {
  const std::string prefix = names_prefix(directory);
  std::vector<std::string> names;
  TRY(for_each(reader, kv::Range::with_prefix(prefix), [&](const kv::Row& row) {
    names.push_back(row.key.substr(prefix.size()));
    return Status();
  }));
  return names;
}

Result<std::vector<std::string>> take_changed_names(kv::Transaction& transaction, InodeId directory,
                                                    std::string_view start, size_t limit) {
  std::vector<std::string> names;
  // Every change writes this key, so reading it protects the scan.
  const std::optional<ChangedDirectory> changed =
      TRY(find_changed_directory(transaction, directory));
  if (!changed) return names;
  const std::string prefix = names_prefix(*changed);
  kv::Range range = kv::Range::with_prefix(prefix);
  range.begin += start;
  for (const kv::Row& entry : TRY(transaction.scan(range, limit))) {
    names.push_back(entry.key.substr(prefix.size()));
    transaction.remove(entry.key);
  }
  if (start.empty() && names.size() < limit)
    transaction.remove(key_of(Table::changed_directory, directory));
  return names;
}

}  // namespace ckptfs::fs
