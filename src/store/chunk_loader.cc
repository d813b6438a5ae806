#include "chunk_loader.h"

#include "ckptfs/base/log.h"
#include "ckptfs/codec/codec.h"

namespace ckptfs::store {

Result<SharedBytes> ChunkLoader::decode(const Digest& digest, const ChunkRecord& record,
                                        Bytes stored, Verify verify) {
  const std::shared_ptr<Buffer> memory = memory_.take(record.form.plain_size);
  const MutableBytes plain = memory->resize(record.form.plain_size);
  if (!codec::decode(stored, plain) || fast_hash(plain) != record.form.plain_hash ||
      (verify == Verify::sha256 && sha256(plain) != digest)) {
    return fail(Errc::corrupt, "chunk {} is damaged, at byte {} of {}", short_name(digest),
                record.form.offset, pack_name(record.pack));
  }
  return SharedBytes{memory, plain};
}

Result<SharedBytes> ChunkLoader::load(const Digest& digest, Verify verify) {
  if (const std::optional<Packer::Staged> staged = packer_.find(digest)) {
    return decode(digest, staged->record, staged->stored.bytes, verify);
  }
  for (ChunkRecord record = TRY(load_chunk(backing_.engine, digest));;) {
    const std::shared_ptr<Buffer> scratch = memory_.take(record.form.stored_size);
    const Result<Bytes> stored = fetch(record, *scratch);
    Result<SharedBytes> plain =
        stored ? decode(digest, record, *stored, verify) : Failure(stored.error());
    if (plain) return plain;
    // Repacking may have moved it since its record was read.
    const ChunkRecord now = TRY(load_chunk(backing_.engine, digest));
    if (now.lies_with(record)) {
      mark_damaged(digest, record, plain.error());
      return fail(Errc::corrupt, "{}", plain.error().message);
    }
    record = now;
  }
}

Result<Bytes> ChunkLoader::load_stored(const Digest& digest, const ChunkRecord& record,
                                       Buffer& scratch) {
  const Bytes stored = TRY(fetch(record, scratch));
  TRY(decode(digest, record, stored, Verify::fast_hash));
  return stored;
}

Result<Bytes> ChunkLoader::fetch(const ChunkRecord& record, Buffer& scratch) {
  return read_from_pack(backing_.blobs, record.pack, record.form.offset, record.form.stored_size,
                        scratch);
}

void ChunkLoader::mark_damaged(const Digest& digest, const ChunkRecord& record,
                               const Error& cause) {
  ++damaged_reads_;
  if (record.damaged) return;
  log::error("{}", cause.message);
  const Status marked = backing_.engine.transact([&](kv::Transaction& transaction) -> Status {
    std::optional<ChunkRecord> now = TRY(find_chunk(transaction, digest));
    if (!now || !now->lies_with(record)) return {};
    now->damaged = true;
    save_chunk(transaction, digest, *now);
    return {};
  });
  if (!marked) log::warning("cannot mark the chunk as damaged: {}", marked.error().message);
}

}  // namespace ckptfs::store
