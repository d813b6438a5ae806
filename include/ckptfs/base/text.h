#pragma once

#include <algorithm>
#include <string_view>

namespace ckptfs {

inline constexpr std::string_view kBlanks = " \t\r";

inline std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(kBlanks)));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

// Whether `path` is `directory` or below it. Both are normal, and start from the same place.
inline bool is_within(std::string_view path, std::string_view directory) {
  return path.starts_with(directory) &&
         (directory.empty() || directory == "/" || path.size() == directory.size() ||
          path[directory.size()] == '/');
}

}  // namespace ckptfs
