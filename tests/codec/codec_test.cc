#include "ckptfs/codec/codec.h"

#include <limits>
#include <random>
#include <thread>

#include "arrays.h"
#include "codec/shape.h"
#include "support/data.h"
#include "support/expect.h"

namespace ckptfs::test {
namespace {

// The last two are no real widths.
constexpr Element kElements[] = {{},        {1, false}, {1, true},  {2, false},
                                 {2, true}, {4, false}, {4, true},  {8, false},
                                 {8, true}, {3, true},  {16, false}};

testing::AssertionResult round_trips(std::string_view plain, Element element,
                                     size_t misalignment = 0) {
  const std::string stored = encoded(plain, element, misalignment);
  const Result<std::string> back = decoded(stored, plain.size(), misalignment);
  if (stored.size() <= plain.size() + 1 && back && *back == plain)
    return testing::AssertionSuccess();
  return testing::AssertionFailure()
         << fmt::format("{} bytes of width {} stored in {}: {}", plain.size(), element.width,
                        stored.size(), back ? "too large, or changed" : back.error().message);
}

double stored_percent(std::string_view plain, Element element) {
  return 100.0 * static_cast<double>(encoded(plain, element).size()) /
         static_cast<double>(plain.size());
}

template <class Float>
std::string special_values() {
  using Limits = std::numeric_limits<Float>;
  const Float values[] = {0,
                          Limits::quiet_NaN(),
                          Limits::signaling_NaN(),
                          Limits::infinity(),
                          Limits::denorm_min(),
                          Limits::min() / 3,
                          Limits::max()};
  std::mt19937_64 random(4);
  return array_of<Float>(5003, [&](size_t) {
    const Float value = values[random() % std::size(values)];
    return random() % 2 ? value : -value;
  });
}

TEST(Codec, RoundTripsAnyDataAsAnyElement) {
  std::mt19937_64 random(5);
  for (const Array& array : typical_arrays()) {
    for (Element element : kElements) {
      for (size_t limit : {300, 3000, 20000, 60000}) {
        const std::string plain = array.bytes.substr(random() % 8, 1 + random() % limit);
        ASSERT_TRUE(round_trips(plain, element, random() % 64)) << array.name;
      }
    }
  }
}

TEST(Codec, RoundTripsEverySmallSize) {
  const std::string indices = array_of<uint64_t>(50, [](size_t at) { return at; });
  for (size_t size = 0; size <= indices.size(); ++size) {
    for (Element element : kElements)
      ASSERT_TRUE(round_trips(indices.substr(0, size), element, size % 7));
  }
}

TEST(Codec, RoundTripsTheLargestChunks) {
  const std::string weights = random_weights(kMiB / 4, 6);
  for (Element element : kElements) {
    EXPECT_TRUE(round_trips(weights, element));
    EXPECT_TRUE(round_trips(weights.substr(1), element, 3));
  }
}

TEST(Codec, KeepsEveryBitOfSpecialFloats) {
  EXPECT_TRUE(round_trips(special_values<float>(), {4, true}));
  EXPECT_TRUE(round_trips(special_values<double>(), {8, true}));
  EXPECT_TRUE(round_trips(array_of<uint16_t>(65536, [](size_t at) { return at; }), {2, true}));
}

TEST(Codec, KeepsTheOneOddByteThatTheSampleMisses) {
  for (size_t at : {0, 50001, 99999}) {
    std::string plain(100000, '\0');
    plain[at] = 1;
    for (Element element : kElements) EXPECT_TRUE(round_trips(plain, element));
  }
}

TEST(Codec, ShrinksTypicalArrays) {
  for (const Array& array : typical_arrays()) {
    EXPECT_LE(stored_percent(array.bytes, array.element), array.max_percent) << array.name;
  }
}

TEST(Codec, FloatsWithoutASignNeedOneCodedPlane) {
  std::mt19937_64 random(5);
  std::lognormal_distribution<float> moment(-18, 2);
  const std::string stored =
      encoded(array_of<float>(100'000, [&](size_t) { return moment(random); }), {4, true});
  constexpr size_t kCodersOffset = 7;
  EXPECT_EQ(stored.substr(kCodersOffset, 4), std::string("\0\0\0\2", 4));
}

TEST(Codec, DoesAsWellWithoutTheLayout) {
  for (const Array& array : typical_arrays()) {
    const double known = stored_percent(array.bytes, array.element);
    for (size_t skipped = 0; skipped < 8; ++skipped) {
      EXPECT_LE(stored_percent(array.bytes.substr(skipped), {}), known + 0.5)
          << array.name << " from byte " << skipped;
    }
  }
}

TEST(Codec, GuessesTheWidthAndPhaseOfFloats) {
  for (const Array& array : typical_arrays()) {
    const size_t width = array.element.width;
    // Arrays that repeat have more than one period.
    if (!array.element.is_float || array.name == "zeros" || array.name == "tiled") continue;
    for (size_t phase = 0; phase < width; ++phase) {
      const codec::Shape shape = codec::guess_shape(bytes_of(array.bytes).subspan(width - phase));
      EXPECT_EQ(shape.width, width) << array.name;
      EXPECT_EQ(shape.phase, phase) << array.name;
    }
  }
}

TEST(Codec, ThreadsShareNoWorkingMemory) {
  const std::vector<Array>& arrays = typical_arrays();
  const auto work = [&] {
    for (int round = 0; round < 3; ++round) {
      for (const Array& array : arrays) EXPECT_TRUE(round_trips(array.bytes, array.element));
    }
  };
  const std::jthread other(work);
  work();
}

}  // namespace
}  // namespace ckptfs::test
