#include "spooled_content.h"

#include "ckptfs/store/file_writer.h"

namespace ckptfs::store {
namespace {

enum : uint8_t { kBytes, kChunk, kPage, kSlice };  // In the variant's order.

bool lies_within(uint64_t skip, uint64_t length, uint64_t size) {
  return skip <= size && length <= size - skip;
}

bool read_source(WireReader& in, SpooledContent::Extent& extent) {
  switch (in.byte()) {
    case kBytes: return extent.source.emplace<std::string>(in.text()).size() == extent.length;
    case kChunk: {
      const ContentRecord::ChunkSlice slice{in.digest(), in.varint()};
      extent.source = slice;
      return lies_within(slice.skip, extent.length, kMaxChunkSize);
    }
    case kPage: return extent.source.emplace<ContentId>(ContentId{in.varint()}).value != 0;
    case kSlice: {
      const SpooledContent::Slice slice{{in.varint(), in.varint(), in.varint32(), in.fixed64()},
                                        in.varint(),
                                        in.varint32(),
                                        {in.byte(), in.byte() != 0}};
      extent.source = slice;
      const uint64_t plain_size = slice.plain_size != 0 ? slice.plain_size : slice.place.size;
      const uint8_t width = slice.element.width;
      return plain_size <= kMaxChunkSize && slice.place.size <= kMaxChunkSize + 1 &&
             lies_within(slice.skip, extent.length, plain_size) && width <= 8 &&
             (width & (width - 1)) == 0;
    }
    default: return false;
  }
}

}  // namespace

std::string encode_spooled(const SpooledContent& content) {
  WireWriter out;
  out.varint(content.id.value).varint(content.size);
  for (const auto& [offset, length, source] : content.extents) {
    out.varint(offset).varint(length).byte(static_cast<uint8_t>(source.index()));
    if (const auto* bytes = std::get_if<kBytes>(&source)) out.text(*bytes);
    if (const auto* chunk = std::get_if<kChunk>(&source))
      out.digest(chunk->digest).varint(chunk->skip);
    if (const auto* page = std::get_if<kPage>(&source)) out.varint(page->value);
    if (const auto* slice = std::get_if<kSlice>(&source)) {
      const kv::Spool::Place& place = slice->place;
      out.varint(place.file).varint(place.offset).varint(place.size).fixed64(place.hash);
      out.varint(slice->skip).varint(slice->plain_size);
      out.byte(slice->element.width).byte(slice->element.is_float ? 1 : 0);
    }
  }
  return out.take();
}

Result<SpooledContent> decode_spooled(std::string_view record) {
  WireReader in(record);
  SpooledContent content{{in.varint()}, in.varint()};
  for (uint64_t end = 0; in.ok() && !in.finished();) {
    SpooledContent::Extent& extent =
        content.extents.emplace_back(SpooledContent::Extent{in.varint(), in.varint()});
    if (!read_source(in, extent) || extent.offset < end || extent.length == 0 ||
        !lies_within(extent.offset, extent.length, content.size))
      in.reject();
    end = extent.offset + extent.length;
  }
  if (in.ok() && content.size <= kMaxFileSize) return content;
  return fail(Errc::corrupt, "a content in the spool is damaged");
}

}  // namespace ckptfs::store
