#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

namespace ckptfs::test {

// Each path, with a hash of its bytes, or 0 for a directory. A snapshot's begin with its place.
using Picture = std::map<std::string, uint64_t>;

std::string describe(const Picture& picture);
// Whether a crash may come back to `found` when `allowed` is the state.
bool permits(const Picture& allowed, const Picture& found);

// A plain filesystem in memory, with snapshots of its root. Paths begin with a slash.
struct Model {
  // Null for a directory. Hard links share one.
  using Tree = std::map<std::string, std::shared_ptr<std::string>>;

  static std::string place_of_snapshot(const std::string& name) {
    return "/.ckptfs/snapshots/" + name;
  }
  static bool is_note(const std::string& path) { return path.find("/note-") != path.npos; }
  static std::string name_of(const std::string& path) { return path.substr(path.rfind('/')); }
  static Tree copy_of(const Tree& tree);

  bool has_children(const std::string& path) const;
  void rename(const std::string& from, const std::string& to);
  std::vector<std::string> paths(bool directories) const;
  Picture picture() const;

  Tree live;
  std::map<std::string, Tree> snapshots;
  // The notes in the trash, by name. Each note has a name of its own, and is never changed, so that
  // no save supersedes it.
  Tree trash;
  Tree perhaps_in_trash;  // While a step of several transactions is under way.
};

}  // namespace ckptfs::test
