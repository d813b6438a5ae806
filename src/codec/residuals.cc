#include "codec/residuals.h"

#include <algorithm>
#include <bit>

#include "ckptfs/base/buffer.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "codec/residuals.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace ckptfs::codec::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using Tag = hn::CappedTag<uint32_t, 8>;
using Vector = hn::Vec<Tag>;
constexpr Tag kTag;
constexpr hn::RebindToSigned<Tag> kSigned;
constexpr hn::RebindToFloat<Tag> kFloat;
constexpr size_t kLanes = hn::MaxLanes(kTag);
constexpr size_t kVectors = kGroupLanes / kLanes;

// The lower bound of a coder's state, which is renormalised 16 bits at a time.
constexpr uint32_t kLeastState = 1U << 16;
constexpr size_t kWordSize = 2;
constexpr size_t kStatesSize = kGroupLanes * sizeof(uint32_t);

// For each set of lanes, where their words lie in the stream, which has the last lane's first.
struct WordOrder {
  alignas(32) int32_t word_of_lane[kLanes];
  alignas(32) int32_t lane_of_word[kLanes];
};
constexpr auto kWordOrders = [] {
  std::array<WordOrder, 1U << kLanes> orders{};
  for (uint32_t lanes = 0; lanes < orders.size(); ++lanes) {
    for (int32_t lane = kLanes - 1, word = 0; lane >= 0; --lane) {
      if ((lanes >> lane & 1) == 0) continue;
      orders[lanes].word_of_lane[lane] = word;
      orders[lanes].lane_of_word[word++] = lane;
    }
  }
  return orders;
}();

HWY_INLINE Vector all(uint32_t value) { return hn::Set(kTag, value); }
HWY_INLINE auto as_signed(Vector vector) { return hn::BitCast(kSigned, vector); }
HWY_INLINE Vector low_bits(Vector vector, Vector count) {
  return hn::AndNot(hn::Shl(all(UINT32_MAX), count), vector);
}
HWY_INLINE Vector look_up(const uint32_t* table, Vector index) {
  return hn::GatherIndex(kTag, table, as_signed(index));
}
HWY_INLINE Vector minus_or_zero(Vector vector, uint32_t amount) {
  return hn::BitCast(kTag, hn::Max(as_signed(hn::Sub(vector, all(amount))), hn::Zero(kSigned)));
}
HWY_INLINE uint32_t set_of(hn::Mask<Tag> mask) {
  uint8_t bits[8];
  hn::StoreMaskBits(kTag, mask, bits);
  return bits[0];
}

// Loads from an unaligned address.
template <class T>
HWY_INLINE Vector load_lanes(const uint8_t* from) {
  const auto loaded = hn::LoadU(hn::Rebind<T, Tag>(), reinterpret_cast<const T*>(from));
  if constexpr (sizeof(T) == 4) {
    return loaded;
  } else {
    return hn::PromoteTo(kTag, loaded);
  }
}

template <class T>
HWY_INLINE void store_lanes(Vector vector, uint8_t* to) {
  constexpr hn::Rebind<T, Tag> kNarrow;
  if constexpr (sizeof(T) == 4) {
    hn::StoreU(vector, kNarrow, reinterpret_cast<T*>(to));
  } else {
    hn::StoreU(hn::DemoteTo(kNarrow, as_signed(vector)), kNarrow, reinterpret_cast<T*>(to));
  }
}

struct Residual {
  Vector key;  // The context, then 8 bits of symbol.
  Vector raw;
  Vector raw_bits;
};

// A model, for lanes of type T.
template <class T>
class Mapping {
 public:
  explicit Mapping(const Model& model) : model_(model) {
    for (size_t lane = 0; lane < kGroupLanes; ++lane) {
      const bool low_half = model.width == 8 && lane % 2 == 0;
      first_context_[lane] = low_half ? model.ranks : 0;
      last_context_[lane] = low_half ? model.ranks : model.ranks - 1;
      dropped_[lane] = low_half || model.width < 8 ? model.dropped : 0;
    }
  }

  HWY_INLINE Vector context(Vector base, size_t lane) const {
    const Vector magnitude = hn::ShiftRightSame(hn::And(base, all(kSign - 1)), model_.rank_shift);
    const auto rank = as_signed(hn::Sub(magnitude, all(model_.lowest)));
    return hn::BitCast(kTag, hn::Min(hn::Max(rank, hn::LoadU(kSigned, first_context_ + lane)),
                                     hn::LoadU(kSigned, last_context_ + lane)));
  }

  HWY_INLINE Residual residual(const uint8_t* plain, const uint8_t* bases, size_t lane) const {
    const Vector value = load_lanes<T>(plain + lane * sizeof(T));
    const Vector base = load_lanes<T>(bases + lane * sizeof(T));
    const auto difference =
        hn::Shr(as_signed(hn::ShiftLeft<33 - kBits>(hn::Sub(value, base))),
                as_signed(hn::Add(all(33 - kBits), hn::LoadU(kTag, dropped_ + lane))));
    const Vector negative = hn::BitCast(kTag, hn::ShiftRight<31>(difference));
    const Vector size = hn::Xor(hn::BitCast(kTag, difference), negative);
    // A float's exponent is the logarithm. A bit is cleared so that rounding cannot reach it.
    const auto rounded =
        hn::ConvertTo(kFloat, as_signed(hn::AndNot(hn::ShiftRight<8>(size), size)));
    const Vector raw_bits =
        minus_or_zero(hn::ShiftRight<23>(hn::BitCast(kTag, rounded)), 127 + kFineBits);
    const Vector bucket = hn::Add(hn::ShiftLeft<kFineBits>(raw_bits), hn::Shr(size, raw_bits));
    const Vector signs =
        hn::Or(hn::And(negative, all(2)), hn::ShiftRight<kBits - 1>(hn::Xor(value, base)));
    const Vector symbol = hn::Or(hn::ShiftLeft<2>(bucket), signs);
    return {hn::Or(hn::ShiftLeft<8>(context(base, lane)), symbol), low_bits(size, raw_bits),
            raw_bits};
  }

  static HWY_INLINE Vector raw_bits(Vector symbol) {
    return minus_or_zero(hn::ShiftRight<2 + kFineBits>(symbol), 1);
  }

  HWY_INLINE Vector value(Vector base, Vector symbol, Vector raw, size_t lane) const {
    const Vector bits = raw_bits(symbol);
    const Vector top = hn::Sub(hn::ShiftRight<2>(symbol), hn::ShiftLeft<kFineBits>(bits));
    const auto negative = hn::ShiftRight<31>(as_signed(hn::ShiftLeft<30>(symbol)));
    const Vector difference = hn::Xor(hn::Or(hn::Shl(top, bits), raw), hn::BitCast(kTag, negative));
    const Vector sum = hn::Add(base, hn::Shl(difference, hn::LoadU(kTag, dropped_ + lane)));
    const Vector sign = hn::Xor(base, hn::ShiftLeft<kBits - 1>(symbol));
    return hn::Or(hn::And(sum, all(kSign - 1)), hn::And(sign, all(kSign)));
  }

 private:
  static constexpr int kBits = 8 * sizeof(T);
  static constexpr uint32_t kSign = 1U << (kBits - 1);
  static constexpr int kFineBits = fine_bits(sizeof(T));

  const Model model_;
  int32_t first_context_[kGroupLanes];
  int32_t last_context_[kGroupLanes];
  uint32_t dropped_[kGroupLanes];
};

// The stream is written forward from the last group, and read backward.
struct Writer {
  uint8_t* end;

  HWY_INLINE Vector shed(Vector state, hn::Mask<Tag> full) {
    const uint32_t lanes = set_of(full);
    const auto order = hn::SetTableIndices(kTag, kWordOrders[lanes].lane_of_word);
    store_lanes<uint16_t>(hn::TableLookupLanes(hn::And(state, all(0xffff)), order), end);
    end += kWordSize * std::popcount(lanes);
    return hn::IfThenElse(full, hn::ShiftRight<16>(state), state);
  }

  // `count` is at most 16.
  HWY_INLINE Vector put_bits(Vector state, Vector bits, Vector count) {
    const Vector pushed_out = hn::Shr(hn::ShiftRight<16>(state), hn::Sub(all(16), count));
    state = shed(state, hn::Ne(pushed_out, all(0)));
    return hn::Or(hn::Shl(state, count), bits);
  }

  HWY_INLINE Vector put_symbol(Vector state, Vector first_slot, Vector slots) {
    const Vector top = hn::ShiftRight<32 - kProbabilityBits>(state);
    state = shed(state,
                 hn::RebindMask(kTag, hn::Gt(as_signed(hn::Add(top, all(1))), as_signed(slots))));
    // The quotient has 20 bits, so a float division, less one, is at most two too small.
    const auto half = hn::ConvertTo(kFloat, as_signed(hn::ShiftRight<1>(state)));
    const auto rough = hn::Div(hn::Add(half, half), hn::ConvertTo(kFloat, as_signed(slots)));
    Vector quotient = hn::Sub(hn::BitCast(kTag, hn::ConvertTo(kSigned, rough)), all(1));
    Vector remainder = hn::Sub(state, hn::Mul(quotient, slots));
    for (int step = 0; step < 2; ++step) {
      const auto done = hn::RebindMask(kTag, hn::Lt(as_signed(remainder), as_signed(slots)));
      quotient = hn::Add(quotient, hn::IfThenZeroElse(done, all(1)));
      remainder = hn::Sub(remainder, hn::IfThenZeroElse(done, slots));
    }
    return hn::Add(hn::ShiftLeft<kProbabilityBits>(quotient), hn::Add(remainder, first_slot));
  }
};

struct Reader {
  const uint8_t* words;  // The states follow them, so that a whole vector can always be loaded.
  ptrdiff_t left;

  HWY_INLINE Vector refill(Vector state) {
    const auto low = hn::Eq(hn::ShiftRight<16>(state), all(0));
    const uint32_t lanes = set_of(low);
    left -= std::popcount(lanes);
    const Vector next = load_lanes<uint16_t>(words + kWordSize * std::max<ptrdiff_t>(left, 0));
    const auto order = hn::SetTableIndices(kTag, kWordOrders[lanes].word_of_lane);
    return hn::IfThenElse(low, hn::Or(hn::ShiftLeft<16>(state), hn::TableLookupLanes(next, order)),
                          state);
  }

  HWY_INLINE Vector get_bits(Vector& state, Vector count) {
    const Vector bits = low_bits(state, count);
    state = refill(hn::Shr(state, count));
    return bits;
  }
};

template <class T>
void count_lanes(const Model& model, const uint8_t* plain, const Changes& changes, Counts* counts) {
  const Mapping<T> mapping(model);
  for (const uint32_t group : changes.groups) {
    const size_t at = group * kGroupLanes * sizeof(T);
    uint32_t keys[kGroupLanes];
    for (size_t lane = 0; lane < kGroupLanes; lane += kLanes) {
      hn::StoreU(mapping.residual(plain + at, changes.base + at, lane).key, kTag, keys + lane);
    }
    for (const uint32_t key : keys) ++counts[key / kSymbols][key % kSymbols];
  }
}

// `ranges` has each key's first slot, then 16 bits for its number of slots. Returns 0 for no room.
template <class T>
size_t encode_lanes(const Model& model, const uint32_t* ranges, const uint8_t* plain,
                    const Changes& changes, MutableBytes stream) {
  const Mapping<T> mapping(model);
  Vector states[kVectors];
  std::fill_n(states, kVectors, all(kLeastState));
  Writer out{stream.data()};
  const auto has_room = [&] {
    return out.end - stream.data() + 3 * kGroupLanes * kWordSize + kStatesSize <= stream.size();
  };
  for (size_t left = changes.groups.size(); left > 0 && has_room(); --left) {
    const size_t at = changes.groups[left - 1] * kGroupLanes * sizeof(T);
    // On Arm, GCC compiles the constructor of an array of Residual for the wrong target.
    Vector keys[kVectors];
    Vector raw[kVectors];
    Vector raw_bits[kVectors];
    for (size_t v = kVectors; v-- > 0;) {
      const Residual residual = mapping.residual(plain + at, changes.base + at, v * kLanes);
      keys[v] = residual.key;
      raw[v] = residual.raw;
      raw_bits[v] = residual.raw_bits;
      if constexpr (sizeof(T) == 4) {
        states[v] =
            out.put_bits(states[v], hn::ShiftRight<16>(raw[v]), minus_or_zero(raw_bits[v], 16));
      }
    }
    for (size_t v = kVectors; v-- > 0;) {
      states[v] =
          out.put_bits(states[v], hn::And(raw[v], all(0xffff)), hn::Min(raw_bits[v], all(16)));
    }
    for (size_t v = kVectors; v-- > 0;) {
      const Vector range = look_up(ranges, keys[v]);
      states[v] = out.put_symbol(states[v], hn::ShiftRight<16>(range), hn::And(range, all(0xffff)));
    }
  }
  if (!has_room()) return 0;
  for (size_t v = 0; v < kVectors; ++v) store_lanes<uint32_t>(states[v], out.end + v * kLanes * 4);
  return out.end - stream.data() + kStatesSize;
}

// `slots` has, for each context and slot: 12 bits for the symbol's number of slots less one, 12 for
// this one's place among them, and 8 for the symbol.
template <class T>
bool decode_lanes(const Model& model, const uint32_t* slots, Bytes stream, const Changes& changes,
                  uint8_t* plain) {
  const Mapping<T> mapping(model);
  Reader in{stream.data(), static_cast<ptrdiff_t>((stream.size() - kStatesSize) / kWordSize)};
  Vector states[kVectors];
  for (size_t v = 0; v < kVectors; ++v) {
    states[v] = load_lanes<uint32_t>(stream.last(kStatesSize).data() + v * kLanes * 4);
  }
  for (const uint32_t group : changes.groups) {
    const size_t at = group * kGroupLanes * sizeof(T);
    Vector bases[kVectors];
    Vector symbols[kVectors];
    Vector raw[kVectors];
#pragma GCC unroll 4
    for (size_t v = 0; v < kVectors; ++v) {
      bases[v] = load_lanes<T>(changes.base + at + v * kLanes * sizeof(T));
      const Vector table = hn::ShiftLeft<kProbabilityBits>(mapping.context(bases[v], v * kLanes));
      const Vector slot = look_up(slots, hn::Or(table, hn::And(states[v], all(kSlots - 1))));
      const Vector quotient = hn::ShiftRight<kProbabilityBits>(states[v]);
      const Vector place = hn::And(hn::ShiftRight<8>(slot), all(kSlots - 1));
      symbols[v] = hn::And(slot, all(kSymbols - 1));
      states[v] =
          in.refill(hn::Add(hn::Mul(hn::ShiftRight<20>(slot), quotient), hn::Add(quotient, place)));
    }
#pragma GCC unroll 4
    for (size_t v = 0; v < kVectors; ++v) {
      raw[v] = in.get_bits(states[v], hn::Min(mapping.raw_bits(symbols[v]), all(16)));
    }
#pragma GCC unroll 4
    for (size_t v = 0; v < kVectors; ++v) {
      if constexpr (sizeof(T) == 4) {
        const Vector high = in.get_bits(states[v], minus_or_zero(mapping.raw_bits(symbols[v]), 16));
        raw[v] = hn::Or(raw[v], hn::ShiftLeft<16>(high));
      }
      store_lanes<T>(mapping.value(bases[v], symbols[v], raw[v], v * kLanes),
                     plain + at + v * kLanes * sizeof(T));
    }
  }
  bool as_begun = in.left == 0;
  for (const Vector& state : states) as_begun &= hn::AllTrue(kTag, hn::Eq(state, all(kLeastState)));
  return as_begun;
}

template <class Work>
auto with_lane_type(const Model& model, const Work& work) {
  if (model.width == 1) return work(uint8_t());
  if (model.width == 2) return work(uint16_t());
  return work(uint32_t());
}

void count_any(const Model& model, const uint8_t* plain, const Changes& changes, Counts* counts) {
  with_lane_type(model, [&]<class T>(T) { count_lanes<T>(model, plain, changes, counts); });
}

size_t encode_any(const Model& model, const uint32_t* ranges, const uint8_t* plain,
                  const Changes& changes, MutableBytes stream) {
  return with_lane_type(
      model, [&]<class T>(T) { return encode_lanes<T>(model, ranges, plain, changes, stream); });
}

bool decode_any(const Model& model, const uint32_t* slots, Bytes stream, const Changes& changes,
                uint8_t* plain) {
  if (stream.size() < kStatesSize || stream.size() % kWordSize != 0) return false;
  return with_lane_type(
      model, [&]<class T>(T) { return decode_lanes<T>(model, slots, stream, changes, plain); });
}

}  // namespace
}  // namespace ckptfs::codec::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ckptfs::codec {
namespace {

HWY_EXPORT(count_any);
HWY_EXPORT(encode_any);
HWY_EXPORT(decode_any);

}  // namespace

void count_symbols(const Model& model, const uint8_t* plain, const Changes& changes,
                   std::span<Counts> counts) {
  HWY_DYNAMIC_DISPATCH(count_any)(model, plain, changes, counts.data());
}

std::optional<size_t> encode_residuals(const Model& model, std::span<const Frequencies> frequencies,
                                       const uint8_t* plain, const Changes& changes,
                                       MutableBytes stream) {
  std::array<uint32_t, kMaxContexts * kSymbols> ranges;
  auto range = ranges.begin();
  for (const Frequencies& context : frequencies) {
    uint32_t first = 0;
    for (const uint32_t slots : context) {
      *range++ = first << 16 | slots;
      first += slots;
    }
  }
  const size_t size =
      HWY_DYNAMIC_DISPATCH(encode_any)(model, ranges.data(), plain, changes, stream);
  return size > 0 ? std::optional(size) : std::nullopt;
}

bool decode_residuals(const Model& model, std::span<const Frequencies> frequencies, Bytes stream,
                      const Changes& changes, uint8_t* plain) {
  thread_local Buffer memory;
  auto* const slots =
      reinterpret_cast<uint32_t*>(memory.resize(kMaxContexts * kSlots * sizeof(uint32_t)).data());
  for (size_t context = 0; context < frequencies.size(); ++context) {
    uint32_t* slot = slots + context * kSlots;
    for (uint32_t symbol = 0; symbol < kSymbols; ++symbol) {
      const uint32_t count = frequencies[context][symbol];
      for (uint32_t place = 0; place < count; ++place) {
        *slot++ = (count - 1) << 20 | place << 8 | symbol;
      }
    }
    std::fill(slot, slots + (context + 1) * kSlots, 0);
  }
  return HWY_DYNAMIC_DISPATCH(decode_any)(model, slots, stream, changes, plain);
}

}  // namespace ckptfs::codec
#endif
