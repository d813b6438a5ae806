#include "recovery.h"

#include "ckptfs/codec/codec.h"

namespace ckptfs::store {

Recovery::Recovery(const Backing& backing, Contents& contents, Ingest& ingest, WriteBuffer& buffer)
    : backing_(backing), contents_(contents), ingest_(ingest), buffer_(buffer) {
  for (kv::Spool::Record& record : backing.spool.take_records(kv::Spool::Kind::content)) {
    Result<SpooledContent> content = decode_spooled(record.bytes);
    if (!content) continue;
    const ContentId id = content->id;
    found_[id] = {std::move(*content), std::move(record.hold)};
  }
}

Result<PagePtr> Recovery::open(ContentId id) {
  Result<PagePtr> known = contents_.open(id);
  const auto found = found_.extract(id);
  if (!known.is(Errc::not_found) || !found) return known;
  const SpooledContent& spooled = found.mapped().content;
  std::vector<kv::Spool::Hold> holds = {found.mapped().hold};
  ExtentMap extents;
  for (const SpooledContent::Extent& extent : spooled.extents)
    extents.insert(TRY(extent_of(extent, holds)));
  PagePtr content = contents_.make_as(id, spooled.size, std::move(extents));
  content->mark_spooled(std::move(holds));
  return content;
}

Result<Extent> Recovery::extent_of(const SpooledContent::Extent& spooled,
                                   std::vector<kv::Spool::Hold>& holds) {
  const auto& [offset, length, source] = spooled;
  if (const auto* slice = std::get_if<SpooledContent::Slice>(&source))
    return Extent{offset, length, slice->skip, TRY(ingest_again(*slice, holds))};
  if (const auto* slice = std::get_if<ContentRecord::ChunkSlice>(&source)) {
    TRY(load_chunk(backing_.engine, slice->digest));
    return Extent{offset, length, slice->skip, contents_.chunk(slice->digest)};
  }
  if (const auto* id = std::get_if<ContentId>(&source)) {
    PagePtr page = TRY(open(*id));
    if (page->size() != length) return fail(Errc::corrupt, "page {} has another size", id->value);
    return Extent{offset, length, 0, std::move(page)};
  }
  return Extent::of(offset, SharedBytes::copy_of(bytes_of(std::get<std::string>(source))));
}

Result<ChunkPtr> Recovery::ingest_again(const SpooledContent::Slice& slice,
                                        std::vector<kv::Spool::Hold>& holds) {
  MutableBytes bytes = stored_.resize(slice.place.size);
  holds.push_back(TRY(backing_.spool.read(slice.place, bytes)));
  if (slice.plain_size != 0) {
    const MutableBytes plain = plain_.resize(slice.plain_size);
    TRY(codec::decode(bytes, plain));
    bytes = plain;
  }
  constexpr size_t kBlockSize = WriteBuffer::kBlockSize;
  Chunk::Parts parts;
  for (BlockPool::Block& block :
       TRY(buffer_.take(round_up(bytes.size(), kBlockSize) / kBlockSize))) {
    const size_t length = std::min(bytes.size(), kBlockSize);
    copy_past_cache(block.get(), bytes.first(length));
    parts.push_back({block, {block.get(), length}});
    bytes = bytes.subspan(length);
  }
  return ingest_.submit(std::move(parts), slice.element);
}

}  // namespace ckptfs::store
