#pragma once

#include <string_view>

namespace ckptfs {

// Whether `path` is `directory` or below it. Both are normal, and start from the same place.
inline bool is_within(std::string_view path, std::string_view directory) {
  return path.starts_with(directory) &&
         (directory.empty() || directory == "/" || path.size() == directory.size() ||
          path[directory.size()] == '/');
}

}  // namespace ckptfs
