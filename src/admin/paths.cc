#include "paths.h"

#include <deque>
#include <filesystem>

#include "ckptfs/base/units.h"

namespace ckptfs::admin {
namespace {

constexpr int kMostLinks = 40;

}  // namespace

Result<Resolved> resolve(fs::Filesystem& tree, const std::string& path) {
  std::deque<std::string> names;
  const auto go_through = [&](const std::filesystem::path& more) {
    names.insert(names.begin(), more.begin(), more.end());
  };
  go_through(std::filesystem::path(path).relative_path());
  const Result<fs::Attributes> root = tree.attributes(fs::kRoot);
  if (root.is(Errc::not_found))
    return fail(Errc::invalid, "that is not a store yet: its init is running, or was cut off");
  std::vector<Resolved> way = {{{}, TRY(root)}};
  for (int links = 0; !names.empty();) {
    const fs::Place place{way.back().attributes.id, std::move(names.front())};
    names.pop_front();
    if (place.name == ".." && way.size() == 1)
      return fail(Errc::invalid, "{} leads out of the store", printable(path));
    if (place.name == "..") way.pop_back();
    if (place.name.empty() || place.name == "." || place.name == "..") continue;
    const Result<fs::Attributes> found = tree.lookup(place);
    if (found.is(Errc::not_found) || found.is(Errc::not_directory))
      return fail(Errc::not_found, "the store holds no {}", printable(path));
    if (!S_ISLNK(TRY(found).mode)) {
      way.push_back({place, *found});
      continue;
    }
    const std::string target = TRY(tree.read_link(found->id));
    if (target.starts_with('/')) {
      return fail(Errc::invalid, "{} is a link to {}, a path of the machine that wrote it",
                  printable(place.name), printable(target));
    }
    if (++links > kMostLinks) return fail(Errc::invalid, "{} has a loop of links", printable(path));
    go_through(target);
  }
  return way.back();
}

}  // namespace ckptfs::admin
