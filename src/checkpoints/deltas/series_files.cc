#include "series_files.h"

#include "ckptfs/checkpoints/file_policy.h"
#include "ckptfs/conventions/convention.h"
#include "ckptfs/conventions/lineage.h"
#include "ckptfs/formats/bundle.h"
#include "ckptfs/fs/depth.h"
#include "ckptfs/fs/walk.h"
#include "ckptfs/kv/tables.h"

namespace ckptfs::checkpoints {
namespace {

using kv::Table;

bool is_worth_pairing(const fs::Inode& file) {
  return file.is_file() && file.size >= 64 * kKiB && !file.unfinished &&
         (may_hold_tensors(file) ||
          (file.size >= kMiB && conventions::kind_of(file.place.name) != conventions::Kind::log));
}

std::string save_key(uint64_t series, ContentId content) {
  return key_in(Table::save).fixed64(series).fixed64(content.value).take();
}

std::string unpaired_key(const Unpaired& save) {
  return key_in(Table::unpaired_save).fixed64(save.content.value).fixed64(save.series).take();
}

std::string unrelated_value(uint64_t series, bool waits) {
  return WireWriter().varint(waits ? 1 : 0).fixed64(series).take();
}

void mark_unrelated(kv::Transaction& transaction, const SeriesFile& save) {
  transaction.put(key_of(Table::unrelated_file, save.content), unrelated_value(save.series, false));
}

Result<std::vector<SeriesFile>> series_files_in(kv::Reader& reader, const kv::Range& range,
                                                size_t limit) {
  std::vector<SeriesFile> saves;
  for (const kv::Row& entry : TRY(reader.scan(range, limit))) {
    WireReader key = kv::fields_of(entry.key);
    WireReader in(entry.value);
    if (in.varint() != 0) in.reject();
    SeriesFile save{key.fixed64(), {key.fixed64()}, {}, {in.varint()}, in.varint(), {in.varint()}};
    for (uint64_t left = in.varint(); left > 0 && in.ok(); --left) {
      save.numbers.push_back(in.varint());
    }
    if (!in.finished()) return fail(Errc::corrupt, "the record of a save is damaged");
    saves.push_back(std::move(save));
  }
  return saves;
}

Status find_bundle_index(kv::Reader& reader, const fs::Place& place, SeriesFile& save) {
  const std::optional<std::string> name = conventions::index_of(place.name);
  const std::optional<conventions::Part> shard = conventions::part_of(place.name);
  if (!name || !shard) return {};
  const auto index = TRY(history::live_entry(reader, {place.directory, *name}));
  if (!index) return {};
  save.index = index->inode.content;
  save.shard = shard->number;
  return {};
}

// Adds the directory's files to their series, and marks its subdirectories as moved.
Status note_moved_directory(kv::Engine& engine, InodeId directory) {
  for (uint64_t cookie = 0;;) {
    const auto entries = TRY(fs::list_entries(engine, directory, cookie, kEntriesPerTransaction));
    TRY(engine.transact([&](kv::Transaction& transaction) -> Status {
      history::Ancestry ancestry(transaction);
      for (const fs::DirectoryEntry& listed : entries) {
        const std::optional<history::Entry> entry =
            TRY(history::live_entry(transaction, {directory, listed.name}));
        if (entry && entry->is_directory()) mark_moved(transaction, entry->inode.id);
        if (entry) TRY(add_to_series(transaction, ancestry, entry->inode));
      }
      if (entries.size() < kEntriesPerTransaction)
        transaction.remove(key_of(Table::moved_directory, directory));
      return {};
    }));
    if (entries.size() < kEntriesPerTransaction) return {};
    cookie = entries.back().cookie;
  }
}

}  // namespace

Result<bool> add_to_series(kv::Transaction& transaction, history::Ancestry& ancestry,
                           const fs::Inode& file) {
  if (!is_worth_pairing(file)) return false;
  const Result<size_t> depth = fs::depth_of(transaction, file.place.directory);
  if (depth.is(Errc::not_found) || TRY(depth) > fs::kMaxDepth) return false;
  std::optional<history::Path> path = TRY(ancestry.path(fs::kRoot, file.place.directory));
  if (!path) return false;
  path->push_back(file.place.name);
  const std::optional<conventions::Lineage> lineage = conventions::lineage_of(*path);
  if (!lineage) return false;
  SeriesFile save{fast_hash(bytes_of(lineage->series)), file.content, lineage->numbers};
  const std::string key = save_key(save.series, save.content);
  if (TRY(transaction.get(key))) return false;

  TRY(find_bundle_index(transaction, file.place, save));
  WireWriter out;
  out.varint(0).varint(save.index.value).varint(save.shard).varint(file.id.value);
  out.varint(save.numbers.size());
  for (const uint64_t number : save.numbers) out.varint(number);
  transaction.put(key, out.take());
  mark_unpaired(transaction, {save.series, save.content});
  mark_unrelated(transaction, save);
  return true;
}

Status add_all_to_series(kv::Engine& engine, Progress& progress) {
  return fs::walk(engine, fs::kRoot, [&](const std::string&, const fs::Inode& seen) -> Status {
    TRY(progress.keep_going());
    if (!is_worth_pairing(seen)) return {};
    return engine.transact([&](kv::Transaction& transaction) -> Status {
      history::Ancestry ancestry(transaction);
      const std::optional<history::Entry> entry = TRY(history::live_entry(transaction, seen.place));
      if (entry) TRY(add_to_series(transaction, ancestry, entry->inode));
      return {};
    });
  });
}

void drop_from_series(kv::Transaction& transaction, const SeriesFile& save) {
  transaction.remove(save_key(save.series, save.content));
}

Result<std::vector<SeriesFile>> files_of_series(kv::Reader& reader, uint64_t series, size_t limit) {
  return series_files_in(reader, {save_key(series, {}), save_key(series, {UINT64_MAX})}, limit);
}

Result<std::vector<SeriesFile>> series_files_from(kv::Reader& reader, uint64_t series,
                                                  ContentId content, size_t limit) {
  return series_files_in(reader, {save_key(series, content), all_of(Table::save).end}, limit);
}

Result<std::optional<SeriesFile>> find_in_series(kv::Reader& reader, const SeriesKey& key) {
  const std::string begin = save_key(key.series, key.content);
  const std::vector<SeriesFile> found = TRY(series_files_in(reader, {begin, begin + '\0'}, 1));
  return found.empty() ? std::nullopt : std::optional(found[0]);
}

Result<std::optional<store::SavedFile>> open_saved(store::Store& store, const SeriesFile& save) {
  const Result<store::ContentPtr> content = store.content(save.content);
  if (content.is(Errc::not_found)) return std::nullopt;
  store::SavedFile file{TRY(content)};
  if (const store::ContentPtr index = store.content(save.index).value_or(nullptr)) {
    const size_t size = index->size() <= formats::kMaxBundleIndexSize ? index->size() : 0;
    const auto read = [&]() -> Result<std::string> {
      return joined(TRY(TRY(store.reader(index))->read(0, size)));
    };
    const Result<std::string> bytes = read();
    if (bytes.is(Errc::corrupt)) return std::nullopt;  // Another candidate may serve.
    file.tensors = formats::bundle_tensors(bytes_of(TRY(bytes)), save.shard);
  }
  return file;
}

void mark_unpaired(kv::Transaction& transaction, const Unpaired& save) {
  transaction.put(unpaired_key(save), WireWriter().varint(save.is_new ? 1 : 0).take());
}

void mark_paired(kv::Transaction& transaction, const Unpaired& save) {
  transaction.remove(unpaired_key(save));
}

Result<std::vector<Unpaired>> oldest_unpaired(kv::Reader& reader, size_t limit, ContentId from) {
  std::vector<Unpaired> saves;
  const kv::Range range{unpaired_key({0, from}), all_of(Table::unpaired_save).end};
  for (const kv::Row& entry : TRY(reader.scan(range, limit))) {
    WireReader key = kv::fields_of(entry.key);
    const ContentId content{key.fixed64()};
    saves.push_back({key.fixed64(), content, WireReader(entry.value).varint() == 1});
  }
  return saves;
}

Status mark_waiting(kv::Transaction& transaction, const SeriesKey& file) {
  const std::string key = key_of(Table::unrelated_file, file.content);
  if (TRY(transaction.get(key)) == unrelated_value(file.series, false))
    transaction.put(key, unrelated_value(file.series, true));
  return {};
}

void mark_related(kv::Transaction& transaction, ContentId content) {
  transaction.remove(key_of(Table::unrelated_file, content));
}

Result<std::vector<Unrelated>> oldest_unrelated(kv::Reader& reader, size_t limit, ContentId from) {
  std::vector<Unrelated> files;
  const kv::Range range{key_of(Table::unrelated_file, from), all_of(Table::unrelated_file).end};
  for (const kv::Row& entry : TRY(reader.scan(range, limit))) {
    WireReader in(entry.value);
    const bool waits = in.varint() == 1;
    files.push_back({{in.fixed64(), {kv::fields_of(entry.key).fixed64()}}, waits});
  }
  return files;
}

Status queue_files_from_before_the_index(kv::Engine& engine, Progress& progress) {
  const std::string done = kv::counter_key("features");
  if (TRY(engine.get(done))) return {};
  for (SeriesFile last;;) {
    TRY(progress.keep_going());
    const auto saves = TRY(
        series_files_from(engine, last.series, {last.content.value + 1}, kEntriesPerTransaction));
    TRY(engine.transact([&](kv::Transaction& transaction) -> Status {
      for (const SeriesFile& save : saves) mark_unrelated(transaction, save);
      if (saves.empty()) transaction.put(done, WireWriter().varint(1).take());
      return {};
    }));
    if (saves.empty()) return {};
    last = saves.back();
  }
}

void mark_moved(kv::Transaction& transaction, InodeId directory) {
  transaction.put(key_of(Table::moved_directory, directory), "");
}

Status note_moved_directories(kv::Engine& engine, Progress& progress) {
  for (;;) {
    const auto moved = TRY(engine.scan(all_of(Table::moved_directory), kEntriesPerTransaction));
    if (moved.empty()) return {};
    for (const kv::Row& mark : moved) {
      TRY(progress.keep_going());
      TRY(note_moved_directory(engine, {kv::fields_of(mark.key).fixed64()}));
    }
  }
}

}  // namespace ckptfs::checkpoints
