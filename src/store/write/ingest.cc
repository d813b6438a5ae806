#include "ingest.h"

#include <algorithm>

#include "ckptfs/codec/codec.h"
#include "ckptfs/store/fault_points.h"
#include "store/model/chunk_digest.h"
#include "store/model/references.h"

namespace ckptfs::store {
namespace {

constexpr unsigned kMaxWorkers = 16;
// Longer than a framework pauses between writes to serialise one large tensor.
constexpr std::chrono::milliseconds kWriterPause{100};

}  // namespace

Ingest::Ingest(const Backing& backing, Pins& pins, Packer& packer, Spooler& spooler)
    : backing_(backing),
      pins_(pins),
      packer_(packer),
      spooler_(spooler),
      workers_("ckptfs-ingest", std::min(cores_, kMaxWorkers), ThreadPool::Priority::low) {}

ChunkPtr Ingest::submit(Chunk::Parts parts, Element element) {
  workers_.wait_until_at_most(kMaxQueuedChunks);
  auto chunk = std::make_shared<Chunk>(std::move(parts), element);
  spooler_.note(chunk);
  workers_.submit([this, wanted = std::weak_ptr(chunk)] {
    spooler_.spool_ahead();
    // The chunk is gone if its bytes were overwritten before any commit used them.
    if (const ChunkPtr alive = wanted.lock()) process(*alive);
  });
  return chunk;
}

void Ingest::spare_a_core() { workers_.limit(std::max(cores_ - 1, 1U), after(kWriterPause)); }

Result<ChunkPtr> Ingest::store_now(const Chunk::Parts& parts, Element element) {
  return std::make_shared<Chunk>(TRY(place(gather(parts), element)));
}

void Ingest::process(Chunk& chunk) {
  const auto state = chunk.state();
  const Bytes plain = gather(std::get<Chunk::Parts>(state));
  backing_.load.note_packing(plain.size());
  Result<Chunk::Location> outcome = place(plain, chunk.element());
  if (!outcome) backing_.health.report(outcome.error());
  chunk.set_location(std::move(outcome));
}

Result<bool> Ingest::is_reusable(const Digest& digest, const ChunkRecord& record) {
  // The newest save must not depend on any other, so a delta is stored whole again.
  if (record.damaged || record.form.delta) return false;
  // Unmarking would take a transaction for each chunk, so a marked chunk is stored again too.
  const std::optional<std::string> unused = garbage_key(digest, record);
  return unused ? backing_.coordinator.is_protected(*unused) : true;
}

Result<Chunk::Location> Ingest::place(Bytes plain, Element element) {
  const Digest digest = chunk_digest(plain);
  pass_fault_point(FaultPoint::chunk_hashed);
  const Pin pin = pins_.chunks.pin(digest);
  ingested_bytes_ += plain.size();
  const auto duplicate = [&](PackId awaited) {
    pass_fault_point(FaultPoint::duplicate_found);
    duplicate_bytes_ += plain.size();
    return Chunk::Location{digest, pin, awaited};
  };
  if (const auto staged = packer_.find(digest)) return duplicate(staged->record.pack);
  const std::optional<ChunkRecord> known = TRY(find_chunk(backing_.engine, digest));
  if (known && TRY(is_reusable(digest, *known))) return duplicate({});

  thread_local Buffer scratch;
  const MutableBytes room = scratch.resize(codec::encode_bound(kMaxChunkSize));
  const uint64_t plain_hash = fast_hash(plain);
  const Bytes stored = room.first(codec::encode(plain, element, room));
  compression_saved_bytes_ += plain.size() - std::min(plain.size(), stored.size());
  const ChunkForm form{.plain_size = static_cast<uint32_t>(plain.size()),
                       .plain_hash = plain_hash,
                       .stored_size = static_cast<uint32_t>(stored.size())};
  const PackId pack = TRY(packer_.add({digest, pin, form, stored, {}}));
  return Chunk::Location{digest, pin, pack};
}

}  // namespace ckptfs::store
