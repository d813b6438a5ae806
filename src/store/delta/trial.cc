#include "trial.h"

#include <unordered_set>

#include "ckptfs/codec/codec.h"
#include "rewriter.h"
#include "store/model/references.h"

namespace ckptfs::store {
namespace {

constexpr uint64_t kSamples = 12;
constexpr uint64_t kSampleSize = 128 * kKiB;

// The share of the slice's plain size that a delta would save.
Result<double> try_sample(kv::Reader& records, const FileMap& older, const FileMap& newer,
                          const Match& match) {
  const ChainLink chunk{match.slice.digest, TRY(load_chunk(records, match.slice.digest))};
  const ChunkForm& form = chunk.record.form;
  // Among relatives another base may do, where this one's chains are full.
  if (form.base() == match.base ||
      (!older.sketches.empty() && !TRY(may_link(records, chunk, match.base))))
    return 0;
  const size_t size = std::min<uint64_t>(match.slice.length, kSampleSize);
  const std::string plain = joined(TRY(older.bytes->read(match.slice.offset, size)));
  const std::string base = joined(TRY(newer.bytes->read(match.new_offset, size)));

  std::vector<uint8_t> room(codec::encode_bound(size));
  const size_t now = codec::encode(bytes_of(plain), match.element, room) * form.stored_size /
                     std::max<size_t>(form.whole_size(), 1);
  room.resize(std::min(room.size(), Rewriter::worthwhile(now)));
  const std::optional<size_t> delta =
      codec::encode_delta(bytes_of(plain), bytes_of(base), {0, match.element.width}, room);
  return delta ? static_cast<double>(now - *delta) / static_cast<double>(size) : 0;
}

// Whether another file holds nearly all the chunks that `file` does not share with `partner`.
Result<bool> has_copy(kv::Reader& records, const FileMap& file, const FileMap& partner) {
  std::unordered_set<Digest> common;
  for (const FileMap::Slice& slice : partner.slices) common.insert(slice.digest);
  uint64_t own_bytes = 0;
  uint64_t copied_bytes = 0;
  for (const FileMap::Slice& slice : file.slices) {
    if (common.contains(slice.digest)) continue;
    own_bytes += slice.length;
    if (TRY(load_chunk(records, slice.digest)).references > 1) copied_bytes += slice.length;
  }
  const StoredContent::Extents extents = TRY(file.content->extents());
  for (const auto& [offset, extent] : extents->all()) {
    if (extent.page() == nullptr) continue;
    if (TRY(content_references(records, (*extent.page())->id())) > 1) copied_bytes += extent.length;
  }
  return copied_bytes > own_bytes - own_bytes / 16;
}

}  // namespace

Result<Trial> try_deltas(kv::Reader& records, const FileMap& older, const FileMap& newer,
                         std::span<const Match> matches) {
  uint64_t matched_bytes = 0;
  uint64_t misaligned_bytes = 0;
  for (const Match& match : matches) {
    matched_bytes += match.slice.length;
    if (!match.lines_up) misaligned_bytes += match.slice.length;
  }

  // Each sample represents the bytes since the previous sample.
  Trial trial{matched_bytes};
  uint64_t passed = 0;
  for (const Match& match : matches) {
    passed += match.slice.length;
    if (passed < matched_bytes / kSamples && &match != &matches.back()) continue;
    const Result<double> share = try_sample(records, older, newer, match);
    if (!share.is(Errc::corrupt)) {
      trial.saved_bytes += static_cast<uint64_t>(TRY(share) * static_cast<double>(passed));
    }
    passed = 0;
  }
  // Re-chunking rewrites both files, so it must gain much. A copy would keep the old chunks.
  trial.wants_new_cuts =
      misaligned_bytes > matched_bytes / 8 && trial.saved_bytes > older.content->size() / 64 &&
      !TRY(has_copy(records, older, newer)) && !TRY(has_copy(records, newer, older));
  return trial;
}

}  // namespace ckptfs::store
