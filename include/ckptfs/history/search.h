#pragma once

#include <functional>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "ckptfs/history/nodes.h"
#include "ckptfs/history/tree.h"

// Finds entries in recorded trees, and takes them out. The caller pins the trees. Nodes that trees
// share are read once, so the cost follows what differs between them.
namespace ckptfs::history {

struct Found {
  Path path;
  Entry entry;
};

// Goes no deeper than fs::kMaxDepth. Not thread-safe.
class TreeSearch {
 public:
  enum class Verdict { take, enter, pass };
  using Test = std::function<Result<Verdict>(const Entry&)>;
  struct Scope {
    bool skips_heads = false;  // Passes over what a live directory's head has too.
    bool only_large = false;   // Passes over nodes with nothing large below them.
    bool only_gaps = false;    // Tests gaps too, and passes over nodes with none below them.
  };

  TreeSearch(kv::Reader& reader, Scope scope, Test test)
      : reader_(reader), scope_(scope), test_(std::move(test)) {}

  // The paths begin below the directory.
  Result<std::vector<Found>> below(const Entry& directory) { return below(directory, 0); }
  // Tests the entry itself first. The paths begin with its name.
  Result<std::vector<Found>> from(const Entry& entry) { return from(entry, 0); }

 private:
  Result<std::vector<Found>> below(const Entry& directory, size_t depth);
  Result<std::vector<Found>> from(const Entry& entry, size_t depth);
  Result<std::vector<Found>> in_node(const Tree& tree, const Tree& head, size_t depth);

  kv::Reader& reader_;
  const Scope scope_;
  const Test test_;
  std::unordered_map<TreeId, std::vector<Found>> searched_;
};

// `tree` with gaps for those of the entries that it still has. To be retained, as for add_node().
Result<Tree> with_gaps(kv::Transaction& transaction, const Tree& tree,
                       const std::vector<Found>& found, Gap gap, const FilePolicy& files);

// The gaps in and below a recorded directory.
Result<std::vector<Found>> gaps_below(kv::Reader& reader, const Entry& directory);

// Visits the files in recorded trees of any depth, each node once. Not thread-safe.
class FileWalk {
 public:
  using Visit = std::function<Status(const Entry& file)>;

  // With `only_large`, passes over nodes with nothing large below them.
  FileWalk(kv::Reader& reader, bool only_large) : reader_(reader), only_large_(only_large) {}

  // `root` may itself be a file. A node that has been freed is passed over.
  Status over(const Entry& root, const Visit& visit);

 private:
  kv::Reader& reader_;
  const bool only_large_;
  std::unordered_set<TreeId> seen_;
};

}  // namespace ckptfs::history
