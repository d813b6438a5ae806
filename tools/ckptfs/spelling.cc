#include "spelling.h"

#include <algorithm>
#include <cctype>

namespace ckptfs::cli {
namespace {

constexpr size_t kLongestName = 64;

// The edit distance, counting insertions, removals, substitutions and swaps.
size_t distance(const std::string& a, const std::string& b) {
  std::vector cost(a.size() + 1, std::vector<size_t>(b.size() + 1));
  for (size_t i = 0; i <= a.size(); ++i) {
    for (size_t j = 0; j <= b.size(); ++j) {
      cost[i][j] = i + j;
      if (i == 0 || j == 0) continue;
      const size_t change = std::tolower(static_cast<unsigned char>(a[i - 1])) == b[j - 1] ? 0 : 1;
      cost[i][j] = std::min({cost[i - 1][j] + 1, cost[i][j - 1] + 1, cost[i - 1][j - 1] + change});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
    }
  }
  return cost[a.size()][b.size()];
}

}  // namespace

std::string suggestion(const std::string& typed, const std::vector<std::string>& names) {
  if (typed.size() > kLongestName) return "";
  const std::string* best = nullptr;
  size_t least = typed.size() / 3 + 1;
  for (const std::string& name : names) {
    size_t cost = distance(typed, name);
    // "buffer-size" for "buffer", or "cache" for "cache-size".
    if (std::min(typed.size(), name.size()) >= 3 &&
        (typed.starts_with(name) || name.find(typed) != std::string::npos))
      cost = std::min(cost, typed.size() / 3);
    if (cost >= least) continue;
    least = cost;
    best = &name;
  }
  return best == nullptr ? "" : "; did you mean " + *best + "?";
}

}  // namespace ckptfs::cli
