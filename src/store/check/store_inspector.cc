#include "store_inspector.h"

#include <algorithm>
#include <unordered_set>

#include "audit.h"
#include "store/gc/retired_packs.h"
#include "store/model/references.h"
#include "store/model/stored_content.h"

namespace ckptfs::store {
namespace {

class StoreInspector final : public Inspector {
 public:
  StoreInspector(const Backing& backing, ChunkLoader& loader, PinTable<ContentId>& inspected)
      : backing_(backing),
        origin_(backing.packs.origin()),
        loader_(loader),
        inspected_(inspected) {}

  Result<Usage> measure(const ContentPtr& content) override {
    if (!content) return Usage();
    const Pin reading = inspected_.pin(content->id());
    Usage usage{.written_bytes = content->size(), .data_bytes = content->data_bytes()};
    const uint64_t inline_bytes =
        TRY(for_each_slice(content, [&](const Digest& digest, const Extent&) -> Status {
          if (!measured_.insert(digest).second) return {};
          const ChunkRecord record = TRY(load_chunk(backing_.engine, digest));
          usage.unique_bytes += record.form.plain_size;
          usage.compressed_bytes += record.form.whole_size();
          usage.stored_bytes +=
              is_as_good_as_whole(record.form) ? record.form.whole_size() : record.form.stored_size;
          return {};
        }));
    usage.unique_bytes += inline_bytes;
    usage.compressed_bytes += inline_bytes;
    usage.stored_bytes += inline_bytes;
    return usage;
  }

  Status tag(const ContentPtr& content, uint8_t bits) override {
    if (!content) return {};
    const Pin reading = inspected_.pin(content->id());
    Tags& own = tagged_contents_[content->id()];
    if ((own.bits & bits) == bits) return {};
    own.bits |= bits;
    own.bytes = TRY(for_each_slice(content, [&](const Digest& digest, const Extent&) -> Status {
      Tags& tags = tagged_chunks_[digest];
      if ((tags.bits & bits) == bits) return {};
      const ChunkForm form = TRY(load_chunk(backing_.engine, digest)).form;
      tags.bytes = form.stored_size;
      tags.bits |= bits;
      if (form.delta) tagged_deltas_[digest] = form;
      return {};
    }));
    return {};
  }

  void ignore_untagged_bases() override { ignores_untagged_bases_ = true; }

  std::map<uint8_t, uint64_t> tagged_bytes() override {
    for (const auto& [digest, form] : tagged_deltas_) {
      if (is_as_good_as_whole(form)) tagged_chunks_[digest].bytes = form.whole_size();
      tag_chain(digest, tagged_chunks_[digest].bits);
    }
    std::map<uint8_t, uint64_t> bytes;
    for (const auto& [id, tags] : tagged_contents_) bytes[tags.bits] += tags.bytes;
    for (const auto& [digest, tags] : tagged_chunks_) {
      // If a chain's base is freed, the next delta grows to about the base's size.
      const auto chain = tagged_chains_.find(digest);
      const Tags deltas = chain == tagged_chains_.end() ? tags : chain->second;
      const uint64_t own = std::min(tags.bytes, deltas.bytes);
      bytes[tags.bits] += own;
      bytes[tags.bits | deltas.bits] += tags.bytes - own;
    }
    return bytes;
  }

  Result<uint64_t> bytes_freed_by(ContentId id) override {
    uint64_t bytes = 0;
    for (const ContentRecord::Extent& extent : TRY(load_content(backing_.engine, id)).extents) {
      if (const auto* slice = std::get_if<ContentRecord::ChunkSlice>(&extent.source)) {
        const std::optional<ChunkRecord> chunk = TRY(find_chunk(backing_.engine, slice->digest));
        if (chunk && ++released_chunks_[slice->digest] == chunk->references)
          bytes += chunk->form.stored_size;
      } else if (const auto* page = std::get_if<ContentRecord::Page>(&extent.source)) {
        if (++released_pages_[page->id] == TRY(content_references(backing_.engine, page->id)))
          bytes += TRY(bytes_freed_by(page->id));
      } else {
        bytes += extent.length;
      }
    }
    return bytes;
  }

  Result<PackTotals> pack_totals() override {
    PackTotals totals;
    TRY(for_each_pack(backing_.engine, [&](PackId, const PackRecord& pack) -> Status {
      ++totals.packs;
      totals.bytes += pack.size;
      totals.dead_bytes += pack.chunk_bytes - pack.live_bytes;
      return {};
    }));
    return totals;
  }

  Result<RetiredTotals> retired_totals(Retired reason) override {
    return store::retired_totals(backing_.engine, reason);
  }

  // Continues past damage, so that every bad chunk is flagged and a new save repairs them all.
  Status verify(const ContentPtr& content, bool read_data, Progress& progress) override {
    if (!content) return {};
    const Pin reading = inspected_.pin(content->id());
    Status outcome;
    const auto verify_slice = [&](const Digest& digest, const Extent& slice) -> Status {
      TRY(progress.keep_going());
      progress.done_bytes += slice.length;
      if (sound_.contains(digest)) return {};
      const Status status = verify_chunk(digest, read_data);
      if (status.is(Errc::unavailable)) TRY(status);
      if (status) sound_.insert(digest);
      if (outcome) outcome = status;  // The first failure stays.
      return {};
    };
    const uint64_t inline_bytes = TRY(for_each_slice(content, verify_slice));
    progress.done_bytes += inline_bytes;
    return outcome;
  }

  Result<std::vector<std::string>> audit(
      std::unordered_map<ContentId, uint64_t> references) override {
    return audit_references(backing_.engine, std::move(references));
  }

 private:
  struct Tags {
    uint8_t bits = 0;
    uint64_t bytes = 0;
  };

  bool is_as_good_as_whole(const ChunkForm& form) const {
    return !form.delta || (ignores_untagged_bases_ && !tagged_chunks_.contains(form.delta->base));
  }

  void tag_chain(const Digest& digest, uint8_t bits) {
    const Result<Chain> chain = load_chain(backing_.engine, digest);
    if (!chain || chain->size() == 1) return;  // Being rewritten.
    const auto is_untagged = [&](const ChainLink& link) {
      return !tagged_chunks_.contains(link.digest);
    };
    if (ignores_untagged_bases_ && std::ranges::any_of(*chain, is_untagged)) return;
    Tags& deltas = tagged_chains_[chain->back().digest];
    deltas.bits |= bits;
    deltas.bytes = chain->rbegin()[1].record.form.stored_size;
  }

  bool bases_look_sound(const Digest& digest) {
    const Result<Chain> chain = load_chain(backing_.engine, digest);
    return chain && std::all_of(chain->begin() + 1, chain->end(), [&](const ChainLink& base) {
             return !base.record.damaged && verify_pack(base.record.pack, false);
           });
  }

  Status verify_chunk(const Digest& digest, bool read_data) {
    ChunkRecord record = TRY(load_chunk(backing_.engine, digest));
    Status pack = verify_pack(record.pack, read_data);
    if (pack.is(Errc::unavailable)) return pack;
    const bool is_suspect = record.damaged || flagged_packs_.contains(record.pack);
    if (pack && !is_suspect && !read_data && (!record.form.delta || bases_look_sound(digest))) {
      return {};
    }
    TRY(loader_.verify(digest, *origin_));
    // A pack that was repacked and removed meanwhile is no problem.
    if (pack || !TRY(load_chunk(backing_.engine, digest)).lies_with(record)) return {};
    // The chunk is still readable. A pack with parity has been flagged, and will be rewritten.
    if (TRY(load_pack(backing_.engine, record.pack)).damaged) return {};
    // Nothing new should come to rely on one without.
    loader_.mark_damaged(digest, record, pack.error());
    return pack;
  }

  Status verify_pack(PackId id, bool read_data) {
    const auto read = [&]() -> Status {
      const PackRecord pack = TRY(load_pack(backing_.engine, id));
      if (pack.damaged) flagged_packs_.insert(id);
      TRY(loader_.load_index(id, pack, *origin_));
      // Only this finds damage between the chunks, but it would double a bucket's downloads.
      if (read_data && loader_.prefetch_bytes() == 0)
        (void)loader_.mender().mended_copy(id, *origin_);
      return {};
    };
    if (!packs_.contains(id)) packs_.emplace(id, read());
    return packs_.at(id);
  }

  const Backing backing_;
  // Bypasses the cache, whose good copy could hide damage to the authoritative one.
  const std::shared_ptr<PackReader> origin_;
  ChunkLoader& loader_;
  PinTable<ContentId>& inspected_;
  std::unordered_set<Digest> measured_;
  std::unordered_map<ContentId, Tags> tagged_contents_;  // With their inline bytes.
  std::unordered_map<Digest, Tags> tagged_chunks_;
  bool ignores_untagged_bases_ = false;
  std::unordered_map<Digest, ChunkForm> tagged_deltas_;
  // Keyed by each chain's whole chunk: its deltas' tag bits, and the size of the nearest delta.
  std::unordered_map<Digest, Tags> tagged_chains_;
  std::unordered_map<Digest, uint64_t> released_chunks_;  // References, by bytes_freed_by().
  std::unordered_map<ContentId, uint64_t> released_pages_;
  std::unordered_set<Digest> sound_;
  std::unordered_map<PackId, Status> packs_;
  std::unordered_set<PackId> flagged_packs_;
};

}  // namespace

std::unique_ptr<Inspector> make_inspector(const Backing& backing, ChunkLoader& loader,
                                          PinTable<ContentId>& inspected) {
  return std::make_unique<StoreInspector>(backing, loader, inspected);
}

}  // namespace ckptfs::store
