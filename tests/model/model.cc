#include "model.h"

#include <fmt/format.h>

#include <algorithm>

#include "ckptfs/base/hash.h"

namespace ckptfs::test {

std::string describe(const Picture& picture) {
  std::string text;
  for (const auto& [path, hash] : picture) text += fmt::format("  {} {:x}\n", path, hash);
  return text;
}

bool permits(const Picture& allowed, const Picture& found) {
  const auto has = [](const Picture& picture, const std::string& path, uint64_t hash) {
    return picture.contains(path) && picture.at(path) == hash;
  };
  return std::ranges::all_of(allowed,
                             [&](auto& one) {
                               return one.first.starts_with("perhaps ") ||
                                      has(found, one.first, one.second);
                             }) &&
         std::ranges::all_of(found, [&](auto& one) {
           return has(allowed, one.first, one.second) ||
                  has(allowed, "perhaps " + one.first, one.second);
         });
}

Model::Tree Model::copy_of(const Tree& tree) {
  Tree copy;
  for (const auto& [path, bytes] : tree) {
    copy[path] = bytes ? std::make_shared<std::string>(*bytes) : nullptr;
  }
  return copy;
}

bool Model::has_children(const std::string& path) const {
  const auto next = live.lower_bound(path + "/");
  return next != live.end() && next->first.starts_with(path + "/");
}

void Model::rename(const std::string& from, const std::string& to) {
  // Two names of one file both stay.
  if (live.at(from) && live.contains(to) && live.at(from) == live.at(to)) return;
  Tree moved;
  std::erase_if(live, [&](const auto& entry) {
    if (entry.first != from && !entry.first.starts_with(from + "/")) return false;
    moved[to + entry.first.substr(from.size())] = entry.second;
    return true;
  });
  live.erase(to);
  live.merge(moved);
}

std::vector<std::string> Model::paths(bool directories) const {
  std::vector<std::string> found;
  for (const auto& [path, bytes] : live) {
    if (directories == !bytes) found.push_back(path);
  }
  return found;
}

Picture Model::picture() const {
  Picture picture;
  const auto add = [&](const std::string& place, const Tree& tree) {
    for (const auto& [path, bytes] : tree)
      picture[place + path] = bytes ? fast_hash(bytes_of(*bytes)) : 0;
  };
  add("", live);
  add("trash", trash);
  add("perhaps trash", perhaps_in_trash);
  for (const auto& [name, tree] : snapshots) {
    picture[place_of_snapshot(name)] = 0;
    add(place_of_snapshot(name), tree);
  }
  return picture;
}

}  // namespace ckptfs::test
