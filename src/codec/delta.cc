#include "ckptfs/codec/delta.h"

#include <cmath>

#include "ckptfs/base/buffer.h"
#include "ckptfs/base/wire.h"
#include "codec/delta_model.h"
#include "codec/frequencies.h"
#include "codec/method.h"
#include "codec/shape.h"
#include "codec/zstd_frame.h"

namespace ckptfs::codec {
namespace {

bool is_width(size_t width) { return width == 1 || has_planes(width); }

// The whole groups between a chunk's head and its tail.
template <class Span>
Span groups_of(Span plain, size_t phase, const Model& model) {
  return plain.subspan(phase, round_down(plain.size() - phase, model.group_size()));
}

// `size` bytes of the base from `from` on, with zeros where it has none.
const uint8_t* lined_up(Bytes base, int64_t from, size_t size) {
  if (from >= 0 && from + size <= base.size()) return base.data() + from;
  thread_local Buffer memory;
  const MutableBytes padded = memory.resize(size);
  std::ranges::fill(padded, 0);
  const int64_t begin = std::max<int64_t>(from, 0);
  const int64_t end = std::min(from + std::ssize(padded), std::ssize(base));
  if (begin < end) std::copy(&base[begin], base.data() + end, &padded[begin - from]);
  return padded.data();
}

void write_frame(WireWriter& out, Bytes plain) {
  std::vector<uint8_t> frame(frame_bound(plain.size()));
  out.text(text_of(Bytes(frame).first(compress_frame(plain, ZstdMode::level_1, frame))));
}

Result<std::vector<uint8_t>> read_frame(WireReader& in, size_t size) {
  std::vector<uint8_t> plain(size);
  TRY(decompress_frame(bytes_of(in.text()), plain));
  return plain;
}

std::vector<Frequencies> frequencies_of_contexts(Bytes weights) {
  std::vector<Frequencies> contexts;
  for (size_t at = 0; at < weights.size(); at += kSymbols) {
    contexts.push_back(frequencies_from(weights.subspan(at, kSymbols)));
  }
  return contexts;
}

double stream_size(const Model& model, std::span<const Counts> counts,
                   std::span<const Frequencies> frequencies) {
  double bits = 0;
  for (size_t context = 0; context < counts.size(); ++context) {
    for (size_t symbol = 0; symbol < kSymbols; ++symbol) {
      if (counts[context][symbol] == 0) continue;
      const double symbol_bits = kProbabilityBits - std::log2(frequencies[context][symbol]);
      bits += counts[context][symbol] * (symbol_bits + raw_bits_after(symbol, model));
    }
  }
  return bits / 8;
}

Result<Model> read_model(WireReader& in) {
  const Model model{in.byte(), in.byte(), in.byte(), in.varint32(), in.byte()};
  if (!is_width(model.width) || model.dropped > model.lane_bits() - 2 ||
      model.rank_shift >= model.lane_bits() || model.ranks == 0 || model.ranks > kMaxRanks) {
    return fail(Errc::corrupt, "delta has a malformed header");
  }
  return model;
}

}  // namespace

std::optional<size_t> encode_delta(Bytes plain, Bytes base, Alignment alignment,
                                   MutableBytes stored) {
  const Shape shape =
      is_width(alignment.width) ? Shape{alignment.width, alignment.phase} : guess_shape(plain);
  if (shape.phase > plain.size() || alignment.shift != static_cast<int32_t>(alignment.shift)) {
    return std::nullopt;
  }
  const Bytes elements = groups_of(plain, shape.phase, {.width = shape.width});
  const uint8_t* bases = lined_up(base, alignment.shift + shape.phase, elements.size());
  std::vector<uint32_t> groups;
  const Model model = choose_model(elements, bases, shape.width, groups);

  std::vector<Counts> counts(model.contexts());
  count_symbols(model, elements.data(), {bases, groups}, counts);
  std::vector<uint8_t> weights;
  for (const Counts& context : counts) {
    std::ranges::transform(context, std::back_inserter(weights), weight_of);
  }
  const std::vector<Frequencies> frequencies = frequencies_of_contexts(weights);
  if (stream_size(model, counts, frequencies) >= static_cast<double>(stored.size())) {
    return std::nullopt;
  }
  std::vector<uint8_t> unchanged(round_up(elements.size() / model.group_size(), 8) / 8, 0xff);
  for (const uint32_t group : groups) unchanged[group / 8] ^= 1U << group % 8;

  WireWriter out;
  out.byte(static_cast<uint8_t>(Method::delta)).byte(model.width).byte(model.dropped);
  out.byte(model.rank_shift).varint(model.lowest).byte(model.ranks);
  out.signed_varint(alignment.shift).varint(plain.size()).byte(shape.phase);
  out.raw(text_of(plain.first(shape.phase)));
  out.raw(text_of(plain.subspan(shape.phase + elements.size())));
  write_frame(out, unchanged);
  write_frame(out, weights);
  const std::string header = out.take();
  if (header.size() > stored.size()) return std::nullopt;
  std::ranges::copy(header, stored.begin());
  const std::optional<size_t> size = encode_residuals(
      model, frequencies, elements.data(), {bases, groups}, stored.subspan(header.size()));
  return size ? std::optional(header.size() + *size) : std::nullopt;
}

Status decode_delta(Bytes stored, Bytes base, MutableBytes plain) {
  WireReader in(text_of(stored));
  if (Method{in.byte()} != Method::delta) return fail(Errc::corrupt, "chunk is no delta");
  const Model model = TRY(read_model(in));
  const int64_t shift = in.signed_varint();
  const uint64_t size = in.varint();
  const size_t phase = in.byte();
  if (shift != static_cast<int32_t>(shift) || size != plain.size() || phase > size) {
    return fail(Errc::corrupt, "delta has a malformed header");
  }
  const MutableBytes elements = groups_of(plain, phase, model);
  const MutableBytes tail = plain.subspan(phase + elements.size());
  std::ranges::copy(in.raw(phase), plain.begin());
  std::ranges::copy(in.raw(tail.size()), tail.begin());

  const size_t group_count = elements.size() / model.group_size();
  const std::vector<uint8_t> unchanged = TRY(read_frame(in, round_up(group_count, 8) / 8));
  const std::vector<uint8_t> weights = TRY(read_frame(in, model.contexts() * kSymbols));
  std::vector<uint32_t> groups;
  groups.reserve(group_count);
  for (uint32_t group = 0; group < group_count; ++group) {
    if ((unchanged[group / 8] >> group % 8 & 1) == 0) groups.push_back(group);
  }
  const uint8_t* bases = lined_up(base, shift + static_cast<int64_t>(phase), elements.size());
  if (groups.size() < group_count) std::copy_n(bases, elements.size(), elements.begin());
  if (!decode_residuals(model, frequencies_of_contexts(weights), bytes_of(in.rest()),
                        {bases, groups}, elements.data())) {
    return fail(Errc::corrupt, "delta has a bad stream");
  }
  return {};
}

}  // namespace ckptfs::codec
