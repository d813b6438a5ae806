#include "pack_mender.h"

#include <algorithm>

#include "ckptfs/base/log.h"
#include "ckptfs/store/packs.h"
#include "store/pack/pack_format.h"
#include "store/pack/parity.h"

namespace ckptfs::store {
namespace {

constexpr size_t kPieceSize = kMiB;
// Past this many, parity cannot help, and a piece that fails is not tried block by block.
constexpr size_t kMaxUnreadableBlocks = 128;

struct PackInMemory final : PackReader {
  explicit PackInMemory(Bytes pack = {}) : bytes(pack) {}

  Result<Bytes> get(PackId id, uint64_t offset, size_t length, Buffer& scratch) override {
    if (offset + length > bytes.size())
      return fail(Errc::corrupt, "{} ends before byte {}", pack_name(id), offset + length);
    const MutableBytes out = scratch.resize(length).first(length);
    std::ranges::copy(bytes.subspan(offset, length), out.begin());
    return out;
  }

  Bytes bytes;
};

}  // namespace

Result<MendedPack> read_and_mend(PackReader& packs, PackId id, uint64_t size, Buffer& memory) {
  if (size > UINT32_MAX) return fail(Errc::corrupt, "{} is too large", pack_name(id));
  const MutableBytes pack = memory.resize(size).first(size);
  Buffer scratch;
  const auto read = [&](uint64_t offset, size_t length) -> Result<bool> {
    const MutableBytes into = pack.subspan(offset, std::min(length, size - offset));
    const Result<Bytes> bytes = packs.get(id, offset, into.size(), scratch);
    if (bytes.is(Errc::corrupt)) {
      std::ranges::fill(into, 0);
      return false;
    }
    std::ranges::copy(TRY(bytes), into.begin());
    return true;
  };
  size_t unreadable = 0;
  for (uint64_t piece = 0; piece < size; piece += kPieceSize) {
    if (TRY(read(piece, kPieceSize))) continue;
    for (uint64_t at = piece; at < std::min(piece + kPieceSize, size); at += kIoAlignment) {
      if (unreadable >= kMaxUnreadableBlocks || !TRY(read(at, kIoAlignment))) ++unreadable;
    }
  }
  if (!has_parity(pack)) return MendedPack{pack, unreadable, unreadable == 0};
  const bool had_table = has_sound_table(pack);
  const Mending mending = mend(pack);
  // A run that has spoilt the table and reached the chunks has also spoilt the index between them.
  PackInMemory mended(pack);
  const bool is_mended =
      had_table ? mending.lost_blocks == 0 : examine_pack(mended, id, size).has_value();
  return MendedPack{pack, std::max(mending.damaged_blocks, unreadable), is_mended};
}

struct PackMender::Copy {
  PackId id;
  Buffer memory;
  PackInMemory reader;
};

Result<std::shared_ptr<PackReader>> PackMender::mended_copy(PackId id, PackReader& packs) {
  const std::optional<PackRecord> record = TRY(find_pack(backing_.engine, id));
  if (!record || !record->has_parity) return nullptr;
  auto copy = std::make_shared<Copy>();
  {
    Lock lock(mutex_);
    if (const auto kept = std::ranges::find(copies_, id, &Copy::id); kept != copies_.end())
      return std::shared_ptr<PackReader>(*kept, &(*kept)->reader);
    const MendedPack pack = TRY(read_and_mend(packs, id, record->size, copy->memory));
    if (pack.damaged_blocks == 0) return nullptr;
    copy->id = id;
    copy->reader.bytes = pack.bytes;
    if (copies_.size() == kCopiesKept) copies_.pop_front();
    copies_.push_back(copy);
    if (!reported_.insert(id).second) return std::shared_ptr<PackReader>(copy, &copy->reader);
    if (pack.is_mended) ++mended_packs_;
    log::warning("{} has damage in {} of its blocks, {}", pack_name(id), pack.damaged_blocks,
                 pack.is_mended ? "which its parity has mended" : "more than its parity can mend");
  }
  if (const Status flagged = flag_damaged_pack(backing_.engine, id); !flagged)
    log::warning("cannot flag the pack as damaged: {}", flagged.error().message);
  on_flagged_();
  return std::shared_ptr<PackReader>(copy, &copy->reader);
}

void PackMender::trim() {
  Lock lock(mutex_);
  copies_.clear();
}

}  // namespace ckptfs::store
