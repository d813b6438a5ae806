#include "chunk_loader.h"

#include "ckptfs/base/log.h"
#include "ckptfs/codec/codec.h"
#include "ckptfs/codec/delta.h"
#include "ckptfs/kv/tables.h"
#include "store/check/damage.h"
#include "store/model/chunk_digest.h"

namespace ckptfs::store {
namespace {

Failure damaged(const ChainLink& link) {
  return fail(Errc::corrupt, "chunk {} is damaged, at byte {} of {}", short_name(link.digest),
              link.record.form.offset, pack_name(link.record.pack));
}

Result<Bytes> fetch(PackReader& packs, const ChunkRecord& record, Buffer& scratch) {
  return read_from_pack(packs, record.pack, record.form.offset, record.form.stored_size, scratch);
}

}  // namespace

// After damage, reads again without the cache, and then from a mended copy.
template <class Read>
std::invoke_result_t<Read, PackReader&> ChunkLoader::past_damage(PackId id, bool is_known,
                                                                 PackReader& packs,
                                                                 const Read& read) {
  auto outcome = read(packs);
  if (!outcome.is(Errc::corrupt) || is_known) return outcome;
  // If the origin's copy is damaged, the cache may have the last good one.
  if (&packs == &backing_.packs && backing_.packs.drop_cached(id)) outcome = read(packs);
  if (!outcome.is(Errc::corrupt)) return outcome;
  const Result<std::shared_ptr<PackReader>> copy = mender_.mended_copy(id, packs);
  if (copy.is(Errc::unavailable)) return Failure(copy.error());
  if (!copy || !*copy) return outcome;
  auto mended = read(**copy);
  return mended ? mended : outcome;
}

Result<std::vector<IndexEntry>> ChunkLoader::load_index(PackId id, const PackRecord& pack,
                                                        PackReader& packs) {
  return past_damage(id, false, packs,
                     [&](PackReader& from) { return read_index(from, id, pack); });
}

Result<std::vector<IndexEntry>> ChunkLoader::chunks_in(PackId id, const PackRecord& pack) {
  Result<std::vector<IndexEntry>> index = load_index(id, pack, backing_.packs);
  if (!index.is(Errc::corrupt)) return index;
  std::vector<IndexEntry> found;
  TRY(for_each(backing_.engine, all_of(kv::Table::chunk), [&](const kv::Row& entry) -> Status {
    const ChunkRecord chunk = TRY(decode_chunk(entry.value));
    if (chunk.pack == id) found.push_back({kv::fields_of(entry.key).digest(), chunk.form});
    return {};
  }));
  return found;
}

void ChunkLoader::prefetch(const Digest& digest) {
  for (const ChainLink& link : load_chain(backing_.engine, digest).value_or(Chain())) {
    const ChunkForm& form = link.record.form;
    backing_.packs.prefetch(link.record.pack, form.offset, form.stored_size);
  }
}

Result<SharedBytes> ChunkLoader::load(const Digest& digest) {
  return load_at(digest, {backing_.packs}, 0);
}

Status ChunkLoader::verify(const Digest& digest, PackReader& packs) {
  TRY(load_at(digest, {packs, true}, 0));
  return {};
}

// Bases are not pinned. If a base moves or is freed, the record that named it changes: retry.
Result<SharedBytes> ChunkLoader::load_at(const Digest& digest, Source source, size_t depth) {
  if (const std::optional<Packer::Staged> staged = packer_.find(digest)) {
    const ChainLink link{digest, staged->record};
    if (staged->stored.owner) return decode(link, staged->stored.bytes, {}, source);
    // If this fails, the chunk may since have been recorded and moved, or stored by another mount.
    Result<SharedBytes> plain = fetch_and_decode(link, {}, source);
    if (plain || (packer_.find(digest) && !TRY(find_chunk(backing_.engine, digest)))) return plain;
  }
  for (ChainLink link{digest, TRY(load_chunk(backing_.engine, digest))};;) {
    const Result<SharedBytes> base = load_base(link, source.packs, depth);
    Result<SharedBytes> plain = base ? fetch_and_decode(link, base->bytes, source) : base;
    if (plain && link.record.damaged && source.compares_digest)
      TRY(set_flag(digest, link.record, false));
    if (plain || plain.is(Errc::unavailable)) return plain;
    const ChunkRecord now = TRY(load_chunk(backing_.engine, digest));
    if (now.lies_with(link.record)) {
      if (base) mark_damaged(digest, link.record, plain.error());
      return fail(Errc::corrupt, "{}", plain.error().message);
    }
    link.record = now;
  }
}

Result<SharedBytes> ChunkLoader::load_base(const ChainLink& link, PackReader& packs, size_t depth) {
  if (!link.record.form.delta) return SharedBytes();
  // Records read at different moments can form a chain longer than kMaxDeltaDepth.
  if (depth == 2 * kMaxDeltaDepth) {
    return fail(Errc::corrupt, "the deltas of chunk {} have no end", short_name(link.digest));
  }
  return load_at(link.record.form.delta->base, {packs}, depth + 1);
}

Result<SharedBytes> ChunkLoader::fetch_and_decode(const ChainLink& link, Bytes base,
                                                  Source source) {
  ChunkMemory::Scratch scratch = memory_.for_stored();
  return past_damage(link.record.pack, link.record.damaged && !source.compares_digest, source.packs,
                     [&](PackReader& packs) -> Result<SharedBytes> {
                       return decode(link, TRY(fetch(packs, link.record, scratch.buffer)), base,
                                     source);
                     });
}

Result<SharedBytes> ChunkLoader::decode(const ChainLink& link, Bytes stored, Bytes base,
                                        Source source) {
  const ChunkForm& form = link.record.form;
  const auto [owner, plain] = memory_.for_plain(form.plain_size);
  // Check a delta's stored hash too: damage that decoding ignores would fail a later repack.
  const bool decoded = form.delta ? fast_hash(stored) == form.delta->stored_hash &&
                                        codec::decode_delta(stored, base, plain)
                                  : codec::decode(stored, plain).has_value();
  if (!decoded || fast_hash(plain) != form.plain_hash ||
      (source.compares_digest && chunk_digest(plain) != link.digest)) {
    return damaged(link);
  }
  return SharedBytes{owner, plain};
}

Result<Bytes> ChunkLoader::load_stored(const ChainLink& link, Buffer& scratch) {
  return past_damage(link.record.pack, link.record.damaged, backing_.packs,
                     [&](PackReader& packs) -> Result<Bytes> {
                       const Bytes stored = TRY(fetch(packs, link.record, scratch));
                       if (!link.record.form.delta) {
                         TRY(decode(link, stored, {}, {backing_.packs}));
                       } else if (fast_hash(stored) != link.record.form.delta->stored_hash) {
                         return damaged(link);
                       }
                       return stored;
                     });
}

void ChunkLoader::mark_damaged(const Digest& digest, const ChunkRecord& record,
                               const Error& cause) {
  if (cause.code == Errc::unavailable) return;
  ++damaged_reads_;
  if (record.damaged) return;
  ++damaged_chunks_;
  log::error("{}", cause.message);
  if (const Status marked = set_flag(digest, record, true); !marked)
    log::warning("cannot mark the chunk as damaged: {}", marked.error().message);
}

Status ChunkLoader::set_flag(const Digest& digest, const ChunkRecord& record, bool damaged) {
  return backing_.engine.transact([&](kv::Transaction& transaction) -> Status {
    std::optional<ChunkRecord> now = TRY(find_chunk(transaction, digest));
    if (!now || !now->lies_with(record)) return {};
    now->damaged = damaged;
    save_chunk(transaction, digest, *now);
    if (damaged) note_damage(transaction);
    return {};
  });
}

}  // namespace ckptfs::store
