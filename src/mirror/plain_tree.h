#pragma once

#include <sys/stat.h>

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ckptfs/base/clock.h"
#include "ckptfs/base/descriptor.h"
#include "ckptfs/base/text.h"
#include "ckptfs/formats/judge.h"
#include "ckptfs/history/tree.h"

// Paths in this module are relative to a tree's root, which has the empty path.
namespace ckptfs::mirror {

// A file has this name in the root while it is being fetched.
constexpr std::string_view kFetchName = ".ckptfs-fetch";

using history::join_path;
std::string_view parent_of(std::string_view path);
std::string_view name_of(std::string_view path);

// What lstat() says.
struct PlainFile {
  explicit PlainFile(const struct stat& status);

  mode_t mode;
  uid_t uid;
  gid_t gid;
  uint64_t size;
  uint64_t links;
  std::pair<dev_t, ino_t> identity;
  Timestamp accessed;
  Timestamp modified;
  Timestamp changed;

  bool is_file() const { return S_ISREG(mode); }
  bool is_directory() const { return S_ISDIR(mode); }
  bool is_link() const { return S_ISLNK(mode); }
  bool is_special() const { return !is_file() && !is_directory() && !is_link(); }
  // Whether nothing shows a write since `earlier`. Directories are compared by identity alone.
  bool is_unwritten_since(const PlainFile& earlier) const;
};

// A directory on another filesystem, which other programs may be changing. Follows no link below
// its root. Thread-safe.
class PlainTree {
 public:
  using Entry = std::pair<std::string, PlainFile>;
  using OnProblem = std::function<void(const std::string& path, const Error& error)>;

  explicit PlainTree(std::string root) : root_(std::move(root)) {}

  std::string full(std::string_view path) const { return join_path(root_, path); }

  // Keeps other ckptfs processes of this machine out, until the descriptor is closed.
  Result<Descriptor> claim() const;

  Result<std::optional<PlainFile>> look(std::string_view path) const;
  Result<Descriptor> open(std::string_view path) const;
  Result<std::string> read_link(std::string_view path) const;

  // A directory's entries with their paths, oldest first, without ckptfs's own names.
  Result<std::vector<Entry>> list(std::string_view directory) const;
  // All below a directory. Each directory is visited before it is listed.
  void walk(std::string_view directory, const std::function<void(const Entry&)>& visit,
            const OnProblem& on_problem) const;

 private:
  const std::string root_;
};

bool is_reserved(std::string_view name);

Result<PlainFile> status_of(const Descriptor& file);
Result<formats::Judgement> judge(const Descriptor& file, std::string_view name);

// Whether any process has the file open for writing, by whether the kernel grants a lease on it.
// Network filesystems may refuse every lease, and other users' files get none.
enum class Lease { granted, refused, unknown };
Lease try_lease(const Descriptor& file);
// False also if that cannot be found out without making a name in the tree.
bool grants_leases(const PlainTree& tree);

}  // namespace ckptfs::mirror
