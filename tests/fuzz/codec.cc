// Any bytes as a stored chunk or delta, and any bytes there and back.

#include "ckptfs/codec/codec.h"

#include <hwy/targets.h>

#include <algorithm>

#include "ckptfs/codec/delta.h"
#include "support/data.h"
#include "target.h"

namespace ckptfs::fuzz {
namespace {

using Block = std::vector<uint8_t>;

enum Mode : uint8_t { kDecode, kDecodeDelta, kRoundTrip, kDeltaRoundTrip, kModes };

// Short inputs stand for long chunks by laying their bytes over one of these.
std::string_view weights(bool trained) {
  static const std::string before = test::random_weights(kMiB / 4, 1);
  static const std::string after = test::trained(before, 2);
  return trained ? after : before;
}

Block chunk_of(bool trained, size_t size, std::string_view patch) {
  Block chunk = exact(weights(trained).substr(0, size));
  if (chunk.size() < patch.size()) return exact(patch);
  std::ranges::copy(patch, chunk.begin());
  return chunk;
}

// So that the kernels of CPUs other than this one are reached too.
void use_instructions(size_t choice) {
  static const std::vector<int64_t> all = hwy::SupportedAndGeneratedTargets();
  hwy::SetSupportedTargetsForTest(all[choice % all.size()]);
}

// What comes out must not depend on what the room for it held.
template <class Decode>
void check_decoding(size_t size, Decode decode) {
  Block zeros(size), ones(size, 0xff);
  const Status first = decode(zeros), second = decode(ones);
  CHECK(first.has_value() == second.has_value());
  CHECK(first ? zeros == ones : first.is(Errc::corrupt) || first.is(Errc::unsupported));
}

Block encoded(const Block& plain, Element element) {
  Block stored(codec::encode_bound(plain.size()));
  const size_t size = codec::encode(plain, element, stored);
  CHECK(size <= plain.size() + 1);
  return exact(text_of(Bytes(stored).first(size)));
}

std::optional<Block> encoded(const Block& plain, const Block& base, codec::Alignment alignment,
                             size_t room) {
  Block stored(room);
  const std::optional<size_t> size = codec::encode_delta(plain, base, alignment, stored);
  if (!size) return std::nullopt;
  CHECK(*size <= room);
  return exact(text_of(Bytes(stored).first(*size)));
}

void check_round_trip(size_t size, WireReader& in) {
  const Element element{in.byte(), in.byte() % 2 == 1};
  const Block plain = chunk_of(true, size, in.rest());
  const Block stored = encoded(plain, element);
  use_instructions(0);
  Block back(plain.size());
  CHECK(codec::decode(stored, back) && back == plain);
}

void check_delta_round_trip(size_t size, WireReader& in) {
  const codec::Alignment alignment{in.signed_varint(), in.byte(), in.byte()};
  const size_t room = std::min(in.varint(), 2 * kMiB), base_size = in.varint();
  const Block base = chunk_of(false, base_size, in.text());
  const Block plain = chunk_of(true, size, in.rest());
  const std::optional<Block> stored = encoded(plain, base, alignment, room);
  if (!stored) return;
  use_instructions(0);
  Block back(plain.size());
  CHECK(codec::decode_delta(*stored, base, back) && back == plain);
}

void run(std::string_view input) {
  WireReader in(input);
  const uint8_t mode = in.byte();
  const size_t size = in.varint();
  if (size > kMiB) return;  // The record of such a chunk is refused.
  use_instructions(mode / kModes);
  if (mode % kModes == kRoundTrip) return check_round_trip(size, in);
  if (mode % kModes == kDeltaRoundTrip) return check_delta_round_trip(size, in);
  const Block base = chunk_of(false, mode % kModes == kDecodeDelta ? in.varint() : 0, "");
  const Block stored = exact(in.rest());
  check_decoding(size, [&](MutableBytes plain) {
    return mode % kModes == kDecode ? codec::decode(stored, plain)
                                    : codec::decode_delta(stored, base, plain);
  });
}

Seeds seeds() {
  Seeds all;
  const auto begin = [&](Mode mode, size_t size) {
    return WireWriter().byte(static_cast<uint8_t>(mode + kModes * (all.size() % 5))).varint(size);
  };
  std::string counting, prose;
  for (int i = 0; i < 200; ++i) {
    counting += WireWriter().fixed64(i).take();
    prose += fmt::format("step {}\n", i);
  }
  for (const uint8_t width : std::array<uint8_t, 5>{0, 1, 2, 4, 8}) {
    for (const std::string& patch : {std::string(), std::string(1500, '\0'), counting, prose}) {
      const Block plain = chunk_of(true, 2051, patch), base = chunk_of(false, 2051, "");
      const std::string stored(text_of(encoded(plain, {width, patch.empty()})));
      all.push_back(begin(kDecode, 2051).raw(stored).take());
      all.push_back(begin(kRoundTrip, 2051).byte(width).byte(patch.empty()).raw(patch).take());
      if (const auto delta = encoded(plain, base, {patch.empty() ? 0 : -8, width}, 4096)) {
        all.push_back(begin(kDecodeDelta, 2051).varint(2051).raw(text_of(*delta)).take());
      }
    }
    // Exponents get a frame of our own making, and deltas several ranks, only in long chunks.
    all.push_back(begin(kRoundTrip, 140000).byte(width).byte(1).take());
    for (const size_t size : {2051, 20000}) {
      WireWriter out = begin(kDeltaRoundTrip, size).signed_varint(0).byte(width).byte(0);
      out.varint(size + 1000).varint(size).text(prose.substr(0, 600));
      all.push_back(out.raw(prose.substr(0, 600)).take());
    }
  }
  const Block long_base = chunk_of(false, 12000, "");
  const Block ranked = encoded(chunk_of(true, 12000, ""), long_base, {0, 4}, 12000).value();
  all.push_back(begin(kDecodeDelta, 12000).varint(12000).raw(text_of(ranked)).take());
  return all;
}

}  // namespace

const Target codec_target{seeds, run};

}  // namespace ckptfs::fuzz
