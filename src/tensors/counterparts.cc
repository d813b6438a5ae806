#include <map>
#include <set>

#include "ckptfs/tensors/catalog.h"

namespace ckptfs::tensors {
namespace {

// What is left of a name after each of its dots. Deeper prefixes are not looked past.
std::vector<std::string_view> endings_of(std::string_view name) {
  constexpr size_t kMostPrefixes = 4;
  std::vector<std::string_view> endings;
  for (size_t dot = 0; endings.size() < kMostPrefixes && (dot = name.find('.')) != name.npos;)
    endings.push_back(name = name.substr(dot + 1));
  return endings;
}

class Matcher {
 public:
  Matcher(const Catalog& own, const Catalog& other)
      : own_(own), other_(other), found_(own.tensors.size()) {}

  std::vector<const Tensor*> run() {
    // Ranks' files may have the same names in them.
    match_in_order([](const Catalog& in, const Tensor& one) {
      return in.sources[one.pieces[0].source].path + '\0' + one.name;
    });
    match_in_order([](const Catalog&, const Tensor& one) { return one.name; });
    for (const bool weights_only : {true, false}) {
      match_endings(/*own_is_longer=*/true, weights_only);
      match_endings(/*own_is_longer=*/false, weights_only);
    }
    return std::move(found_);
  }

 private:
  void match(const Tensor& own, const Tensor& other) {
    found_[&own - own_.tensors.data()] = &other;
    taken_.insert({&own, &other});
  }

  template <class Key>
  void match_in_order(const Key& key_of) {
    std::multimap<std::string, const Tensor*> left;
    for (const Tensor& one : other_.tensors) {
      if (!taken_.contains(&one)) left.emplace(key_of(other_, one), &one);
    }
    for (const Tensor& one : own_.tensors) {
      const std::string key = key_of(own_, one);
      const auto first = left.lower_bound(key);
      if (!taken_.contains(&one) && first != left.end() && first->first == key)
        match(one, *left.extract(first).mapped());
    }
  }

  // Only where there is one candidate with the fewest words before the name.
  void match_endings(bool own_is_longer, bool weights_only) {
    const auto is_open = [&](const Tensor& one) {
      return !taken_.contains(&one) && (one.is_weight || !weights_only);
    };
    std::map<std::string_view, std::multimap<size_t, const Tensor*>> longer;
    for (const Tensor& one : (own_is_longer ? own_ : other_).tensors) {
      size_t words = 0;
      for (const std::string_view ending :
           is_open(one) ? endings_of(one.name) : std::vector<std::string_view>())
        longer[ending].emplace(++words, &one);
    }
    for (const Tensor& one : (own_is_longer ? other_ : own_).tensors) {
      const auto found = longer.find(one.name);
      if (!is_open(one) || found == longer.end()) continue;
      const auto& [words, best] = *found->second.begin();
      if (found->second.count(words) > 1 || !is_open(*best) || best->shape != one.shape) continue;
      own_is_longer ? match(*best, one) : match(one, *best);
    }
  }

  const Catalog& own_;
  const Catalog& other_;
  std::vector<const Tensor*> found_;
  std::set<const Tensor*> taken_;
};

}  // namespace

std::vector<const Tensor*> counterparts(const Catalog& own, const Catalog& other) {
  return Matcher(own, other).run();
}

}  // namespace ckptfs::tensors
