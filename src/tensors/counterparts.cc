#include <map>
#include <set>

#include "ckptfs/conventions/weights.h"
#include "ckptfs/tensors/catalog.h"

namespace ckptfs::tensors {
namespace {

// Less what DDP, FSDP and torch.compile have put into it.
std::string unwrapped(const Tensor& tensor) {
  std::string name = "." + tensor.name;
  for (const std::string_view wrapper :
       {"._orig_mod.", "._fsdp_wrapped_module.", "._checkpoint_wrapped_module.", ".module."}) {
    for (size_t at = 0; (at = name.find(wrapper, at)) != name.npos;)
      name.erase(at, wrapper.size() - 1);
  }
  return name.substr(1);
}

// What is left of a name after each of its dots. Deeper prefixes are not looked past.
std::vector<std::string> endings_of(std::string_view name) {
  constexpr size_t kMostPrefixes = 4;
  std::vector<std::string> endings;
  for (size_t dot = 0; endings.size() < kMostPrefixes && (dot = name.find('.')) != name.npos;)
    endings.emplace_back(name = name.substr(dot + 1));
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
    match_in_order([](const Catalog&, const Tensor& one) { return unwrapped(one); });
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

  // Only where there is one candidate with the fewest words before the name, the model's first.
  void match_endings(bool own_is_longer, bool weights_only) {
    const auto is_open = [&](const Tensor& one) {
      return !taken_.contains(&one) && (one.is_weight || !weights_only);
    };
    std::map<std::string, std::multimap<size_t, const Tensor*>> longer;
    for (const Tensor& one : (own_is_longer ? own_ : other_).tensors) {
      if (!is_open(one)) continue;
      size_t rank = conventions::is_under_a_model(one.name) ? 0 : 1;
      for (const std::string& ending : endings_of(unwrapped(one)))
        longer[ending].emplace(rank += 2, &one);
    }
    for (const Tensor& one : (own_is_longer ? other_ : own_).tensors) {
      const auto found = longer.find(unwrapped(one));
      if (!is_open(one) || found == longer.end()) continue;
      const auto& [rank, best] = *found->second.begin();
      if (found->second.count(rank) > 1 || !is_open(*best) || best->shape != one.shape) continue;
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
