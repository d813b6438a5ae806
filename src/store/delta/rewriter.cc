#include "rewriter.h"

#include "ckptfs/codec/codec.h"

namespace ckptfs::store {
namespace {

MutableBytes room_for_stored() {
  thread_local Buffer memory;
  return memory.resize(codec::encode_bound(kMaxChunkSize));
}

Status check_decodes(const ChainLink& chunk, Bytes plain,
                     const std::function<Status(MutableBytes)>& decode) {
  thread_local Buffer memory;
  const MutableBytes decoded = memory.resize(plain.size()).first(plain.size());
  if (decode(decoded) && text_of(decoded) == text_of(plain)) return {};
  return fail(Errc::corrupt, "a new form of chunk {} does not decode; it keeps the one it has",
              short_name(chunk.digest));
}

}  // namespace

Result<uint64_t> Rewriter::make_delta(const Digest& digest, const Digest& base,
                                      codec::Alignment alignment) {
  const Pin pin = pins_.chunks.pin(digest);
  const ChainLink chunk{digest, TRY(load_chunk(backing_.engine, digest))};
  const ChunkForm& form = chunk.record.form;
  if (chunk.record.damaged || form.base() == base) return 0;
  const size_t max_size =
      form.stored_size - form.stored_size / backing_.packs.costs().least_chunk_gain;
  const auto size = TRY(write_delta(chunk, pin, base, alignment, max_size));
  return size ? form.stored_size - *size : 0;
}

Result<bool> Rewriter::detach(const Digest& digest, const std::optional<Digest>& base) {
  const Pin pin = pins_.chunks.pin(digest);
  const std::optional<ChunkRecord> record = TRY(find_chunk(backing_.engine, digest));
  if (!record || !record->form.delta) return false;
  const ChainLink chunk{digest, *record};
  if (base && TRY(write_delta(chunk, pin, *base, {}, worthwhile(record->form.whole_size())))) {
    return true;
  }
  const SharedBytes plain = TRY(loader_.load(digest));
  const MutableBytes room = room_for_stored();
  const Bytes stored = room.first(codec::encode(plain.bytes, {}, room));
  TRY(check_decodes(chunk, plain.bytes, std::bind_front(codec::decode, stored)));
  TRY(write(chunk, pin, std::nullopt, stored));
  return false;
}

Result<std::optional<size_t>> Rewriter::write_delta(const ChainLink& chunk, const Pin& pin,
                                                    const Digest& base, codec::Alignment alignment,
                                                    size_t max_size) {
  const Pin base_pin = pins_.chunks.pin(base);
  if (!TRY(may_link(backing_.engine, chunk, base))) return std::nullopt;
  const SharedBytes plain = TRY(loader_.load(chunk.digest));
  const SharedBytes newer = TRY(loader_.load(base));
  const MutableBytes room = room_for_stored().first(std::min(max_size, kMaxChunkSize));
  const auto size = codec::encode_delta(plain.bytes, newer.bytes, alignment, room);
  if (!size) return std::nullopt;
  const Bytes stored = room.first(*size);
  TRY(check_decodes(chunk, plain.bytes, std::bind_front(codec::decode_delta, stored, newer.bytes)));
  const ChunkForm::Delta delta{base, chunk.record.form.whole_size(), fast_hash(stored)};
  TRY(write(chunk, pin, delta, stored));
  return size;
}

Status Rewriter::write(const ChainLink& chunk, const Pin& pin,
                       const std::optional<ChunkForm::Delta>& delta, Bytes stored) {
  ChunkForm form = chunk.record.form;
  form.stored_size = static_cast<uint32_t>(stored.size());
  form.delta = delta;
  const PackId pack = TRY(packer_.add({chunk.digest, pin, form, stored, chunk.record}));
  written_bytes_ += stored.size();
  Lock lock(mutex_);
  packs_.insert(pack);
  return {};
}

Status Rewriter::finish() {
  std::set<PackId> packs;
  {
    Lock lock(mutex_);
    packs.swap(packs_);
  }
  written_bytes_ = 0;
  return packer_.finish(packs);
}

}  // namespace ckptfs::store
