#include "ckptfs/store/rebuild.h"

#include <algorithm>
#include <map>
#include <set>

#include "ckptfs/kv/id_allocator.h"
#include "ckptfs/kv/tables.h"
#include "ckptfs/kv/write_filter.h"
#include "ckptfs/store/packs.h"
#include "damage.h"
#include "placement.h"
#include "store/gc/retired_packs.h"
#include "store/model/references.h"
#include "store/pack/pack_format.h"

namespace ckptfs::store {
namespace {

using kv::Table;
using Chunks = std::unordered_map<Digest, KnownLocations>;
using Packs = std::map<PackId, PackRecord>;

Status read_records(kv::Reader& reader, const std::set<PackId>& present, Chunks& chunks,
                    Packs& packs) {
  TRY(for_each_pack(reader, [&](PackId id, const PackRecord& record) -> Status {
    packs[id] = record;
    return {};
  }));
  return for_each(reader, all_of(Table::chunk), [&](const kv::Row& entry) -> Status {
    ChunkRecord record = TRY(decode_chunk(entry.value));
    record.damaged = record.damaged || !present.contains(record.pack);
    chunks[kv::fields_of(entry.key).digest()].recorded = record;
    return {};
  });
}

Status read_indexes(PackStore& files, const std::set<PackId>& present, Chunks& chunks,
                    Packs& packs) {
  for (const PackId id : present) {
    const auto recorded = packs.find(id);
    const uint64_t size = recorded != packs.end() ? recorded->second.size : TRY(files.size(id));
    const Result<FoundPack> found = examine_pack(*files.origin(), id, size);
    if (found.is(Errc::corrupt)) continue;  // Torn, or known only from its record.
    if (!found) return Failure(found.error());
    for (const IndexEntry& entry : found->index) {
      const ChunkRecord place{id, entry.form};
      KnownLocations& known = chunks[entry.digest];
      if (!known.recorded || !known.recorded->lies_with(place)) known.others.push_back(place);
    }
    packs.emplace(id, found->record);
  }
  return {};
}

Status count_references(kv::Reader& reader, std::unordered_map<Digest, ChunkRecord>& chunks) {
  return for_each(reader, all_of(Table::content), [&](const kv::Row& entry) -> Status {
    for (const ContentRecord::Extent& extent : TRY(decode_content(entry.value)).extents) {
      const auto* slice = std::get_if<ContentRecord::ChunkSlice>(&extent.source);
      const auto chunk = slice != nullptr ? chunks.find(slice->digest) : chunks.end();
      if (chunk != chunks.end()) ++chunk->second.references;
    }
    return {};
  });
}

// Makes tables hold exactly the keys that were put(), writing only the differences.
class Reconciler final : public kv::WriteFilter {
 public:
  using WriteFilter::WriteFilter;

  void put(std::string key, std::string value) override {
    wanted_[std::move(key)] = std::move(value);
  }
  void remove(std::string key) override { wanted_.erase(key); }

  Result<uint64_t> apply(std::initializer_list<Table> tables) {
    uint64_t removed = 0;
    for (const Table table : tables) {
      TRY(for_each(below(), all_of(table), [&](const kv::Row& entry) -> Status {
        const auto found = wanted_.find(entry.key);
        if (found == wanted_.end()) {
          below().remove(entry.key);
          ++removed;
        } else if (found->second == entry.value) {
          wanted_.erase(found);
        }
        return {};
      }));
    }
    for (const auto& [key, value] : wanted_) below().put(key, value);
    return removed + wanted_.size();
  }

 private:
  std::map<std::string, std::string> wanted_;
};

}  // namespace

Status check_not_rolled_back(kv::Engine& engine, const std::vector<PackId>& sorted_packs) {
  if (sorted_packs.empty() || sorted_packs.back().value <= TRY(pack_ids(engine).highest_reserved()))
    return {};
  return fail(Errc::corrupt,
              "the metadata database is older than the pack {}: it has been replaced or has lost "
              "records",
              pack_name(sorted_packs.back()));
}

Result<uint64_t> rebuild_records(kv::Engine& engine, PackStore& files) {
  const std::vector<PackId> listed = TRY(files.list());
  const std::set<PackId> present(listed.begin(), listed.end());
  Chunks chunks;
  Packs packs;
  TRY(read_records(engine, present, chunks, packs));
  TRY(read_indexes(files, present, chunks, packs));
  std::unordered_map<Digest, ChunkRecord> placed = choose_places(chunks);
  TRY(count_references(engine, placed));
  for (auto& [id, pack] : packs) pack.live_bytes = 0;
  for (auto& [digest, record] : placed) {
    packs[record.pack].live_bytes += record.form.stored_size;
    const std::optional<ChunkRecord>& before = chunks.at(digest).recorded;
    if (before && std::ranges::is_permutation(before->dependents, record.dependents)) {
      record.dependents = before->dependents;
    }
  }

  uint64_t changed = 0;
  TRY(engine.transact([&](kv::Transaction& transaction) -> Status {
    Reconciler wanted(transaction);
    for (const auto& [id, pack] : packs) {
      const bool is_new = !TRY(find_pack(transaction, id));
      // A record would make it garbage, where the collector sets a pack without one aside.
      if (is_new && pack.live_bytes == 0) continue;
      if (is_new) unretire_pack(transaction, id);
      save_pack(wanted, id, pack);
    }
    for (const auto& [digest, record] : placed) {
      save_chunk(wanted, digest, record);
      if (record.damaged) note_damage(transaction);
      if (const auto key = garbage_key(digest, record)) wanted.put(*key, "");
    }
    changed =
        TRY(wanted.apply({Table::chunk, Table::unused_chunk, Table::base_only_chunk, Table::pack}));
    return {};
  }));
  if (!listed.empty()) TRY(pack_ids(engine).skip_past(listed.back().value));
  return changed;
}

Result<uint64_t> count_unknown_packs(kv::Engine& engine, PackStore& files, bool dry_run) {
  uint64_t count = 0;
  for (const PackId id : TRY(files.list())) {
    if (TRY(recorded_size(engine, id)) || TRY(is_retired(engine, id, Retired::freed)) ||
        !TRY(files.is_whole(id)))
      continue;
    if (!dry_run) TRY(set_pack_aside(engine, id, TRY(files.size(id))));
    ++count;
  }
  return count;
}

Result<uint64_t> recount_contents(kv::Transaction& transaction,
                                  std::unordered_map<ContentId, uint64_t> references) {
  TRY(for_each(transaction, all_of(Table::content), [&](const kv::Row& entry) -> Status {
    references.try_emplace({kv::fields_of(entry.key).fixed64()});
    for (const ContentRecord::Extent& extent : TRY(decode_content(entry.value)).extents) {
      if (const auto* page = std::get_if<ContentRecord::Page>(&extent.source))
        ++references[page->id];
    }
    return {};
  }));
  Reconciler wanted(transaction);
  for (const auto& [id, count] : references) {
    count > 0 ? wanted.put(key_of(Table::content_references, id), WireWriter().varint(count).take())
              : wanted.put(key_of(Table::unused_content, id), "");
  }
  return wanted.apply({Table::content_references, Table::unused_content});
}

}  // namespace ckptfs::store
