#pragma once

#include <string>
#include <vector>

namespace ckptfs::cli {

// "; did you mean NAME?" for the name that `typed` most likely is, or nothing if none is close.
std::string suggestion(const std::string& typed, const std::vector<std::string>& names);

}  // namespace ckptfs::cli
