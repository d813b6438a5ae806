#pragma once

#include <array>

#include "parser.h"

// Every format, in the order in which signatures are tried.
#define CKPTFS_EACH_FORMAT(FORMAT) \
  FORMAT(kNpz)                     \
  FORMAT(kKeras)                   \
  FORMAT(kTorchZip)                \
  FORMAT(kTorchLegacy)             \
  FORMAT(kTorchLegacyProtocol1)    \
  FORMAT(kSafetensors)             \
  FORMAT(kNpy)                     \
  FORMAT(kGguf)                    \
  FORMAT(kHdf5)                    \
  FORMAT(kPaddleCombined)          \
  FORMAT(kPickledArrays)

namespace ckptfs::formats {

#define CKPTFS_DECLARE_FORMAT(format) extern const Format format;
CKPTFS_EACH_FORMAT(CKPTFS_DECLARE_FORMAT)

#define CKPTFS_POINT_TO_FORMAT(format) &(format),
inline constexpr std::array kFormats{CKPTFS_EACH_FORMAT(CKPTFS_POINT_TO_FORMAT)};

}  // namespace ckptfs::formats
