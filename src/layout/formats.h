#pragma once

#include <array>

#include "parser.h"

// Every format, in the order in which signatures are tried. Each is defined in a file of its own.
#define CKPTFS_EACH_FORMAT(FORMAT) \
  FORMAT(kTorchZip)                \
  FORMAT(kTorchLegacy)             \
  FORMAT(kSafetensors)

namespace ckptfs::layout {

#define CKPTFS_DECLARE_FORMAT(format) extern const Format format;
CKPTFS_EACH_FORMAT(CKPTFS_DECLARE_FORMAT)

#define CKPTFS_POINT_TO_FORMAT(format) &(format),
inline constexpr std::array kFormats{CKPTFS_EACH_FORMAT(CKPTFS_POINT_TO_FORMAT)};

}  // namespace ckptfs::layout
