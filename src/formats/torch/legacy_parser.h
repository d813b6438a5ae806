#pragma once

#include <string_view>

namespace ckptfs::formats {

// Whether `start` begins with a whole pickle of torch's magic number.
bool starts_as_legacy_torch(std::string_view start);

}  // namespace ckptfs::formats
