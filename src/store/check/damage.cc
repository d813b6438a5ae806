#include "damage.h"

#include "ckptfs/kv/tables.h"
#include "store/model/delta_chains.h"

namespace ckptfs::store {
namespace {

std::string summary_key() { return kv::counter_key("damaged"); }
std::string summary_of(bool any_damaged) { return WireWriter().varint(any_damaged ? 1 : 0).take(); }

struct Sources {
  std::vector<Digest> chunks;
  std::vector<ContentId> pages;
};

// Skips chunks that are still on their way to a pack: new copies cannot be damaged yet.
Sources sources_of(const ExtentMap& unrecorded) {
  Sources sources;
  for (const auto& [offset, extent] : unrecorded.all()) {
    if (const PagePtr* page = extent.page()) sources.pages.push_back((*page)->id());
    if (extent.chunk() == nullptr) continue;
    const auto state = (*extent.chunk())->state();
    const auto* place = std::get_if<Chunk::Location>(&state);
    if (place != nullptr && !place->awaited_pack) sources.chunks.push_back(place->digest);
  }
  return sources;
}

Result<Sources> sources_of(kv::Reader& reader, Contents& contents, ContentId id) {
  if (const auto unrecorded = contents.unrecorded_extents(id)) return sources_of(*unrecorded);
  Result<ContentRecord> record = load_content(reader, id);
  if (record.is(Errc::not_found)) return Sources();
  Sources sources;
  for (const ContentRecord::Extent& extent : TRY(std::move(record)).extents) {
    if (const auto* slice = std::get_if<ContentRecord::ChunkSlice>(&extent.source)) {
      sources.chunks.push_back(slice->digest);
    } else if (const auto* page = std::get_if<ContentRecord::Page>(&extent.source)) {
      sources.pages.push_back(page->id);
    }
  }
  return sources;
}

// Nothing is pinned, so a missing record means that the chunk was collected just now.
Result<bool> has_damaged_link(kv::Reader& reader, const Digest& digest) {
  std::optional<Digest> next = digest;
  for (size_t depth = 0; next && depth <= kMaxDeltaDepth; ++depth) {
    const std::optional<ChunkRecord> record = TRY(find_chunk(reader, *next));
    if (!record) return false;
    if (record->damaged) return true;
    next = record->form.base();
  }
  return false;
}

Result<bool> has_damaged_chunk(kv::Reader& reader, const Sources& sources) {
  for (const Digest& digest : sources.chunks) {
    if (TRY(has_damaged_link(reader, digest))) return true;
  }
  return false;
}

}  // namespace

void note_damage(kv::Transaction& transaction) { transaction.put(summary_key(), summary_of(true)); }

Status summarize_damage(kv::Engine& engine) {
  if (TRY(engine.get(summary_key()))) return {};
  bool found = false;
  TRY(for_each(engine, all_of(kv::Table::chunk), [&](const kv::Row& entry) -> Status {
    // An unreadable record is for check to report, and must not keep the store from opening.
    const Result<ChunkRecord> record = decode_chunk(entry.value);
    found = found || !record || record->damaged;
    return {};
  }));
  return engine.transact([&](kv::Transaction& transaction) -> Status {
    // Keep an existing summary: a chunk may have been flagged after the scan passed it.
    if (!TRY(transaction.get(summary_key()))) transaction.put(summary_key(), summary_of(found));
    return {};
  });
}

Result<bool> is_known_damaged(kv::Reader& reader, Contents& contents, ContentId id) {
  if (!id || TRY(reader.get(summary_key())) == summary_of(false)) return false;
  const Sources sources = TRY(sources_of(reader, contents, id));
  for (const ContentId page : sources.pages) {
    if (TRY(has_damaged_chunk(reader, TRY(sources_of(reader, contents, page))))) return true;
  }
  return has_damaged_chunk(reader, sources);
}

}  // namespace ckptfs::store
