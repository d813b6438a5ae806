#include "codec/transpose.h"

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include "ckptfs/base/bytes.h"
#include "support/data.h"

namespace ckptfs::codec {
namespace {

using PlaneVectors = std::vector<std::vector<uint8_t>>;

PlaneVectors reference_split(Bytes elements, size_t width, Transform transform) {
  PlaneVectors planes(width);
  for (size_t at = 0; at < elements.size(); ++at) planes[at % width].push_back(elements[at]);
  if (transform == Transform::none) return planes;
  for (size_t at = 0; at < planes[0].size(); ++at) {
    const int low = planes[width - 2][at];
    const int high = planes[width - 1][at];
    planes[width - 2][at] = static_cast<uint8_t>(low * 2 + high / 128);
    planes[width - 1][at] = static_cast<uint8_t>(high * 2 + low / 128);
  }
  return planes;
}

void check_against_reference(size_t count, size_t width, Transform transform) {
  const size_t misalignment = count % 5;
  const std::string source = test::random_bytes(misalignment + count * width, count);
  const Bytes elements = bytes_of(source).subspan(misalignment);

  PlaneVectors planes(width, std::vector<uint8_t>(count));
  MutablePlanes outputs{};
  Planes inputs{};
  for (size_t index = 0; index < width; ++index)
    inputs[index] = outputs[index] = planes[index].data();
  split(elements.data(), count, width, transform, outputs);
  ASSERT_EQ(planes, reference_split(elements, width, transform));

  std::vector<uint8_t> joined(source.size());
  join(inputs, count, width, transform, joined.data() + misalignment);
  ASSERT_EQ(text_of(joined).substr(misalignment), text_of(elements));
}

class Transpose : public testing::TestWithParam<int64_t> {
  void SetUp() override { hwy::SetSupportedTargetsForTest(GetParam()); }
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }
};

TEST_P(Transpose, AgreesWithTheReference) {
  for (size_t width : {2, 4, 8}) {
    for (Transform transform : {Transform::none, Transform::rotate}) {
      for (size_t count = 0; count < 140; ++count) {
        ASSERT_NO_FATAL_FAILURE(check_against_reference(count, width, transform))
            << count << " elements of width " << width;
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(EveryTarget, Transpose,
                         testing::ValuesIn(hwy::SupportedAndGeneratedTargets()),
                         [](const auto& target) { return hwy::TargetName(target.param); });

}  // namespace
}  // namespace ckptfs::codec
