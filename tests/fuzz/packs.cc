// A pack's trailer and index, and the names in the folder of packs.

#include <algorithm>

#include "store/pack/pack_format.h"
#include "target.h"

namespace ckptfs::fuzz {
namespace {

using store::IndexEntry;
using Index = std::vector<IndexEntry>;

enum Mode : uint8_t { kAsItIs, kSealed, kNames, kModes };

constexpr PackId kId{7};
constexpr size_t kTrailerSize = 32;

// One pack, whose chunks are zeros that take no memory.
struct OnePack final : store::PackReader {
  uint64_t hole = 0;
  std::string end;
  std::vector<uint8_t> last_read;

  OnePack(uint64_t zeros, std::string_view then) : hole(zeros), end(then) {}

  Result<Bytes> get(PackId /*id*/, uint64_t offset, size_t length, Buffer& /*scratch*/) override {
    CHECK(offset >= store::kPackHeaderSize);
    CHECK(offset <= hole + end.size() && length <= hole + end.size() - offset);
    if (offset < hole) return fail(Errc::corrupt, "there is no index there");
    last_read = exact(std::string_view(end).substr(offset - hole, length));
    return Bytes(last_read);
  }

  Result<Index> index() { return store::read_index(*this, kId, {.size = hole + end.size()}); }
};

void check_pack(OnePack pack) {
  const Result<Index> index = pack.index();
  if (!index) return CHECK(index.is(Errc::corrupt));
  uint64_t chunks_end = store::kPackHeaderSize;
  for (const auto& [digest, form] : *index) {
    CHECK(form.plain_size <= store::kMaxChunkSize && form.offset >= store::kPackHeaderSize);
    chunks_end = std::max(chunks_end, uint64_t{form.offset} + form.stored_size);
  }
  CHECK(chunks_end <= pack.hole + pack.end.size() - kTrailerSize - pack.last_read.size());

  OnePack again(chunks_end, store::pack_footer(kId, chunks_end, *index));
  CHECK(again.end.size() <= store::max_footer_size(index->size()));
  CHECK((chunks_end + again.end.size()) % kIoAlignment == 0);
  if (chunks_end + again.end.size() > UINT32_MAX) return;
  CHECK(std::ranges::equal(*index, must(again.index()), [](auto& a, auto& b) {
    return a.digest == b.digest && a.form == b.form;
  }));

  // Every bit of the index and the trailer counts.
  const uint64_t bit = fast_hash(bytes_of(pack.end)) % (8 * (pack.last_read.size() + kTrailerSize));
  char& byte = pack.end[pack.end.size() - 1 - bit / 8];
  byte = static_cast<char>(byte ^ 1 << bit % 8);
  CHECK(pack.index().is(Errc::corrupt));
}

void check_names(WireReader& in) {
  std::vector<std::string> names;
  while (in.ok() && !in.finished()) names.emplace_back(in.text());
  const std::vector<PackId> packs = store::packs_named(names);
  CHECK(std::ranges::is_sorted(packs));
  const auto is_pack = [](const std::string& name) {
    return name.find_first_not_of("0123456789abcdef") == 16 && name.substr(16) == ".pack";
  };
  CHECK(std::ranges::count_if(names, is_pack) == std::ssize(packs));
  for (const PackId id : packs) CHECK(std::ranges::count(names, store::pack_name(id)) > 0);
}

void run(std::string_view input) {
  WireReader in(input);
  const int mode = in.byte() % kModes;
  if (mode == kNames) return check_names(in);
  const uint64_t hole = in.varint32();
  const std::string_view bytes = in.rest();
  WireWriter end;
  end.raw(bytes);
  // No mutation would ever get past the hash by itself.
  if (mode == kSealed) {
    end.fixed64(bytes.size())
        .fixed64(fast_hash(bytes_of(bytes)))
        .fixed64(kId.value)
        .raw("ckptindx");
  }
  check_pack({hole, end.take()});
}

Seeds seeds() {
  Seeds all = {WireWriter().byte(kNames).text(store::pack_name(kId)).text("7.pack").take()};
  Index index;
  for (uint32_t end = store::kPackHeaderSize; index.size() < 4;) {
    const std::string footer = store::pack_footer(kId, end, index);
    const size_t length = WireReader(footer.substr(footer.size() - kTrailerSize)).fixed64();
    const size_t padding = footer.size() - kTrailerSize - length;
    for (const Mode mode : {kAsItIs, kSealed}) {
      const std::string bytes = footer.substr(padding, mode == kSealed ? length : footer.size());
      all.push_back(WireWriter().byte(mode).varint(end + padding).raw(bytes).take());
    }
    store::ChunkForm form{store::kMaxChunkSize, end, end, 9 * end};
    if (index.size() == 1) form.delta = {index[0].digest, 5000, 1};
    index.push_back({sha256(bytes_of(footer)), form});
    end += form.stored_size;
  }
  return all;
}

}  // namespace

const Target packs_target{seeds, run};

}  // namespace ckptfs::fuzz
