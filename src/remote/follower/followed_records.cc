#include "followed_records.h"

#include <algorithm>

#include "ckptfs/fs/records.h"
#include "ckptfs/kv/tables.h"

namespace ckptfs::remote {
namespace {

using kv::Table;

constexpr size_t kRemovalsAtOnce = 65536;

Table table_of(std::string_view key) { return static_cast<Table>(key.empty() ? 0 : key.front()); }

std::string generation_key() { return key_in(Table::shipping).raw("generation").take(); }
std::string generation_bytes_key() { return key_in(Table::shipping).raw("kept").take(); }

std::string prefix_of(uint64_t generation) {
  return key_in(Table::shipping).byte(static_cast<uint8_t>(generation % 2)).take();
}

std::string number_record(uint64_t number) { return WireWriter().varint(number).take(); }

Result<fs::Inode> inode_in(std::string_view key, std::string_view value) {
  return fs::decode_inode({kv::fields_of(key).fixed64()}, value);
}

}  // namespace

Status FollowedRecords::open() {
  generation_ = TRY(read_number(below_, generation_key()));
  bytes_in_generation_ = TRY(read_number(below_, generation_bytes_key()));
  return {};
}

Result<std::optional<std::string>> FollowedRecords::get(std::string_view key) {
  std::optional<std::string> value = TRY(below_.get(key));
  if (value) return value;
  const Table table = table_of(key);
  if (table == Table::chunk) return find_removed_chunk(key);
  if (table == Table::content || table == Table::inode) return find_removed(Form::last, key);
  return std::nullopt;
}

Result<std::optional<std::string>> FollowedRecords::find_removed(Form form, std::string_view key) {
  const uint64_t newer = generation_;
  for (const uint64_t generation : {newer, newer + 1}) {
    std::optional<std::string> value =
        TRY(below_.get(prefix_of(generation) + static_cast<char>(form) + std::string(key)));
    if (value) return value;
  }
  return std::nullopt;
}

// A removed delta's base goes on to become a delta itself, and so on with each save. The whole form
// keeps such a chain short.
Result<std::optional<std::string>> FollowedRecords::find_removed_chunk(std::string_view key) {
  std::optional<std::string> last = TRY(find_removed(Form::last, key));
  if (!last) return std::nullopt;
  if (TRY(store::place_of_chunk(*last)).is_delta) {
    std::optional<std::string> whole = TRY(find_removed(Form::last_whole, key));
    if (whole && TRY(store::is_pack_kept(below_, TRY(store::place_of_chunk(*whole)).pack)))
      return whole;
  }
  if (TRY(is_readable(*last))) return last;
  return fail(Errc::unavailable,
              "the writer has removed that file, and deleted its bytes from the bucket since; its "
              "--keep-freed says how long it waits");
}

Result<bool> FollowedRecords::is_readable(std::string_view chunk) {
  const store::ChunkPlace place = TRY(store::place_of_chunk(chunk));
  return TRY(store::is_pack_kept(below_, place.pack)) || is_cached_(place);
}

Result<std::optional<std::vector<InodeId>>> FollowedRecords::losses_by(const Commit& commit) {
  std::vector<InodeId> files;
  bool takes_a_name = false;
  for (const auto& [key, value] : commit.writes) {
    const Table table = table_of(key);
    if (table != Table::directory_entry && table != Table::inode) continue;
    const std::optional<std::string> old = TRY(staged_.get(key));
    if (!old || old == value) continue;
    takes_a_name = takes_a_name || table == Table::directory_entry;
    if (table != Table::inode) continue;
    const fs::Inode before = TRY(inode_in(key, *old));
    const fs::Inode after = value ? TRY(inode_in(key, *value)) : fs::Inode();
    if (before.is_file() &&
        (after.names < before.names || (after.overwrote && before.content != after.content)))
      files.push_back(before.id);
  }
  if (files.empty() && !takes_a_name) return std::nullopt;
  std::ranges::sort(files);
  return files;
}

Status FollowedRecords::stage(const Commit& commit) {
  for (const auto& [key, value] : commit.writes) {
    const Table table = table_of(key);
    const bool places_chunks =
        table == Table::chunk || table == Table::pack || table == Table::retired_pack;
    if (is_tree_frozen_ && !places_chunks) continue;
    TRY(keep_old_record(key, value));
    value ? staged_.put(key, *value) : staged_.remove(key);
  }
  return {};
}

Status FollowedRecords::keep_old_record(const std::string& key,
                                        const std::optional<std::string>& value) {
  const Table table = table_of(key);
  const bool is_wanted =
      value ? table == Table::chunk && TRY(store::place_of_chunk(*value)).is_delta
            : table == Table::chunk || table == Table::content || table == Table::inode;
  std::optional<std::string> old = is_wanted ? TRY(staged_.get(key)) : std::nullopt;
  if (!old || (value && TRY(store::place_of_chunk(*old)).is_delta)) return {};
  if (table == Table::inode) {
    fs::Inode inode = TRY(inode_in(key, *old));
    if (!inode.is_file()) return {};
    inode.names = 0;
    old = fs::encode_inode(inode);
  }
  bytes_in_generation_ += key.size() + old->size();
  const Form form = value ? Form::last_whole : Form::last;
  staged_.put(prefix_of(generation_) + static_cast<char>(form) + key, std::move(*old));
  return {};
}

Status FollowedRecords::publish(Shipped position) {
  save_shipped(staged_, position);
  staged_.put(generation_bytes_key(), number_record(bytes_in_generation_));
  const kv::Writes writes = staged_.take().writes;
  TRY(below_.transact([&](kv::Transaction& transaction) -> Status {
    for (const auto& [key, value] : writes)
      value ? transaction.put(key, *value) : transaction.remove(key);
    return {};
  }));
  return bytes_in_generation_ < generation_bytes_ ? Status() : start_generation();
}

Status FollowedRecords::start_generation() {
  const uint64_t next = generation_ + 1;
  for (bool is_empty = false; !is_empty;) {
    TRY(below_.transact([&](kv::Transaction& transaction) -> Status {
      const std::vector<kv::Row> rows =
          TRY(transaction.scan(kv::Range::with_prefix(prefix_of(next)), kRemovalsAtOnce));
      for (const kv::Row& row : rows) transaction.remove(row.key);
      is_empty = rows.size() < kRemovalsAtOnce;
      if (is_empty) {
        transaction.put(generation_key(), number_record(next));
        transaction.remove(generation_bytes_key());
      }
      return {};
    }));
  }
  generation_ = next;
  bytes_in_generation_ = 0;
  return {};
}

}  // namespace ckptfs::remote
