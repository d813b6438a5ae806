#include "audit.h"

#include <algorithm>

#include "ckptfs/kv/tables.h"
#include "store/model/delta_chains.h"
#include "store/model/references.h"
#include "store/pack/pack_format.h"

namespace ckptfs::store {
namespace {

using kv::Table;

template <class Key>
uint64_t take(std::unordered_map<Key, uint64_t>& counts, const Key& key) {
  const auto node = counts.extract(key);
  return node ? node.mapped() : 0;
}

struct Audit {
  kv::Reader& reader;
  std::unordered_map<ContentId, uint64_t> content_counts;
  std::unordered_map<Digest, uint64_t> chunk_counts;
  std::unordered_map<PackId, uint64_t> live_bytes;
  std::vector<std::string> problems;

  Status compare(const std::string& what, uint64_t recorded, uint64_t counted,
                 const std::vector<std::string>& garbage_keys,
                 const std::optional<std::string>& due) {
    if (recorded != counted) {
      problems.push_back(fmt::format("{} counts {} references, not {}", what, recorded, counted));
      return {};
    }
    for (const std::string& key : garbage_keys) {
      if (TRY(reader.get(key)).has_value() == (key == due)) continue;
      problems.push_back(
          fmt::format("{} is wrongly marked as {}", what, key == due ? "used" : "unused"));
    }
    return {};
  }

  Status count_extents(const kv::Row& entry) {
    for (const ContentRecord::Extent& extent : TRY(decode_content(entry.value)).extents) {
      if (const auto* slice = std::get_if<ContentRecord::ChunkSlice>(&extent.source)) {
        ++chunk_counts[slice->digest];
      } else if (const auto* page = std::get_if<ContentRecord::Page>(&extent.source)) {
        ++content_counts[page->id];
      }
    }
    return {};
  }

  Status check_content(const kv::Row& entry) {
    const ContentId id{kv::fields_of(entry.key).fixed64()};
    const uint64_t recorded = TRY(content_references(reader, id));
    const std::string unused = key_of(Table::unused_content, id);
    return compare(fmt::format("content {}", id.value), recorded, take(content_counts, id),
                   {unused}, recorded == 0 ? std::optional(unused) : std::nullopt);
  }

  Status check_chunk(const kv::Row& entry) {
    const Digest digest = kv::fields_of(entry.key).digest();
    const ChunkRecord record = TRY(decode_chunk(entry.value));
    live_bytes[record.pack] += record.form.stored_size;
    TRY(check_links(digest, record));
    return compare("chunk " + short_name(digest), record.references, take(chunk_counts, digest),
                   {key_in(Table::unused_chunk).digest(digest).take(),
                    key_in(Table::base_only_chunk).digest(digest).take()},
                   garbage_key(digest, record));
  }

  Status check_links(const Digest& digest, const ChunkRecord& record) {
    const auto disagrees = [&](const Digest& other) {
      problems.push_back(
          fmt::format("chunks {} and {} disagree on whether one is a delta of the other",
                      short_name(digest), short_name(other)));
    };
    for (const Digest& other : record.dependents) {
      const std::optional<ChunkRecord> dependent = TRY(find_chunk(reader, other));
      if (!dependent || dependent->form.base() != digest) disagrees(other);
    }
    if (!record.form.delta) return {};
    const Result<Chain> chain = load_chain(reader, digest);
    if (!chain) {
      problems.push_back(chain.error().message);
    } else if (const ChainLink& base = chain->at(1);
               std::ranges::count(base.record.dependents, digest) != 1) {
      disagrees(base.digest);
    }
    return {};
  }

  Status check_pack(PackId id, const PackRecord& record) {
    if (const uint64_t counted = take(live_bytes, id); counted != record.live_bytes) {
      problems.push_back(fmt::format("{} counts {} live bytes, not {}", pack_name(id),
                                     record.live_bytes, counted));
    }
    return {};
  }

  void report_missing() {
    const auto missing = [&](const std::string& what) {
      problems.push_back(what + " is referred to but has no record");
    };
    for (const auto& [id, count] : content_counts) missing(fmt::format("content {}", id.value));
    for (const auto& [digest, count] : chunk_counts) missing("chunk " + short_name(digest));
    for (const auto& [id, bytes] : live_bytes) missing(pack_name(id));
  }
};

}  // namespace

Result<std::vector<std::string>> audit_references(
    kv::Reader& reader, std::unordered_map<ContentId, uint64_t> content_counts) {
  Audit audit{reader, std::move(content_counts)};
  TRY(for_each(reader, all_of(Table::content), std::bind_front(&Audit::count_extents, &audit)));
  TRY(for_each(reader, all_of(Table::content), std::bind_front(&Audit::check_content, &audit)));
  TRY(for_each(reader, all_of(Table::chunk), std::bind_front(&Audit::check_chunk, &audit)));
  TRY(for_each_pack(reader, std::bind_front(&Audit::check_pack, &audit)));
  audit.report_missing();
  return std::move(audit.problems);
}

}  // namespace ckptfs::store
