// What damage is mended from: a backup's frames, and a pack's parity.

#include "ckptfs/base/wire.h"
#include "ckptfs/blob/sealed_bucket.h"
#include "kv/backup/frames.h"
#include "store/gc/retired_packs.h"
#include "store/pack/parity.h"
#include "target.h"

namespace ckptfs::fuzz {
namespace {

enum Mode : uint8_t { kFrames, kFrameBody, kParity, kSmallRecords, kModes };
constexpr uint64_t kSalt = 7;

struct FileInMemory final : File {
  explicit FileInMemory(std::string_view text) : bytes(text) {}

  Result<size_t> read_at(uint64_t offset, MutableBytes into) override {
    CHECK(offset <= bytes.size() && into.size() <= bytes.size() - offset);
    return bytes.copy(reinterpret_cast<char*>(into.data()), into.size(), offset);
  }
  Status write_at(uint64_t /*offset*/, Bytes /*bytes*/) override { return {}; }
  Status allocate(uint64_t /*size*/) override { return {}; }
  Status sync() override { return {}; }
  Result<uint64_t> size() override { return bytes.size(); }

  const std::string bytes;
};

std::vector<kv::Frame> frames_in(std::string_view bytes) {
  FileInMemory file(bytes);
  kv::FrameReader reader(file, bytes.size(), kSalt);
  std::vector<kv::Frame> frames;
  while (std::optional<kv::Frame> frame = must(reader.next())) frames.push_back(std::move(*frame));
  return frames;
}

void check_frames(std::string_view bytes) {
  for (const kv::Frame& frame : frames_in(bytes)) {
    const auto again =
        frames_in(kv::encode_frame(kSalt, frame.number, frame.time, frame.writes).bytes);
    CHECK(again.size() == 1 && again[0].writes == frame.writes && again[0].time == frame.time);
  }
}

// No mutation would ever get past the hashes by itself.
std::string frame_around(std::string_view body) {
  const std::string fields =
      WireWriter().fixed64(1).fixed64(body.size()).fixed64(fast_hash(bytes_of(body))).take();
  const uint64_t hash = fast_hash(bytes_of(WireWriter().fixed64(kSalt).raw(fields).take()));
  return WireWriter().raw("ckptredo").raw(fields).fixed64(hash).raw(body).take();
}

// Writes the input over a sound pack.
void check_parity(WireReader& in) {
  const size_t data_size = (in.byte() % 32 + 1) * kIoAlignment;
  std::vector<uint8_t> sound(data_size + store::parity_size(data_size));
  for (size_t i = 0; i < data_size; ++i) sound[i] = static_cast<uint8_t>(i / 97);
  store::write_parity(sound);
  const size_t at = in.varint() % sound.size();
  const Bytes run = bytes_of(in.rest().substr(0, sound.size() - at));
  std::vector<uint8_t> pack = sound;
  std::ranges::copy(run, MutableBytes(pack).subspan(at).begin());
  const store::Mending mending = store::mend(pack);
  CHECK(mending.lost_blocks <= mending.damaged_blocks);
  CHECK(run.size() > kIoAlignment || pack == sound);
  (void)store::mend(MutableBytes(pack).first(at));
}

void run(std::string_view input) {
  WireReader in(input);
  switch (in.byte() % kModes) {
    case kFrames: return check_frames(in.rest());
    case kFrameBody: return check_frames(frame_around(in.rest()));
    case kParity: return check_parity(in);
    default:
      const std::string_view bytes = in.rest();
      (void)store::decode_retired(bytes);
      const blob::Keys keys("secret", "salt");
      CHECK(keys.open_record("key", bytes).is(Errc::corrupt));
      CHECK(must(keys.open_record("key", keys.seal_record("key", bytes))) == bytes);
  }
}

Seeds seeds() {
  const std::string frame =
      kv::encode_frame(kSalt, 1, {5}, {{"a", "1"}, {"b", std::nullopt}}).bytes;
  const std::string body = frame.substr(frame_around("").size());
  CHECK(frame_around(body) == frame);
  return {WireWriter().byte(kFrames).raw(frame).raw("torn").raw(frame).take(),
          WireWriter().byte(kFrameBody).raw(body).take(),
          WireWriter().byte(kParity).byte(3).varint(4090).raw(frame).take(),
          WireWriter().byte(kParity).byte(0).varint(12280).raw(frame).take(),
          WireWriter().byte(kSmallRecords).varint(0).time({5}).varint(9).take()};
}

}  // namespace

const Target mending_target{seeds, run};

}  // namespace ckptfs::fuzz
