#pragma once

#include <string>
#include <vector>

#include "ckptfs/base/bytes.h"

namespace ckptfs::formats {

// The strings that have this key in any dict of a torch file, as far as its first bytes show.
std::vector<std::string> texts_under(std::string_view key, Bytes start);

}  // namespace ckptfs::formats
