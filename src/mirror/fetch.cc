#include "fetch.h"

#include <fcntl.h>
#include <sys/xattr.h>

#include <cerrno>
#include <filesystem>
#include <ranges>

#include "ckptfs/history/entry.h"
#include "selection.h"

namespace ckptfs::mirror {
namespace {

// A checkpoint that turns out to be damaged gives way to the one before it, this often.
constexpr int kMostAttempts = 8;

Status checked(int outcome, const std::string& path) {
  const int error_number = errno;
  return outcome == 0 ? Status() : fail_errno(error_number, "cannot write " + path);
}

void set_times(const std::string& target, const fs::Inode& inode) {
  const std::array<timespec, 2> times = {{{inode.accessed.seconds, inode.accessed.nanoseconds},
                                          {inode.modified.seconds, inode.modified.nanoseconds}}};
  ::utimensat(AT_FDCWD, target.c_str(), times.data(), AT_SYMLINK_NOFOLLOW);
}

// A job may have made its checkpoint read-only. Lifts that for one change to the path's directory.
class WritableParent {
 public:
  explicit WritableParent(const std::string& path)
      : directory_(std::filesystem::path(path).parent_path()) {
    struct stat status{};
    if (::stat(directory_.c_str(), &status) == 0 && (status.st_mode & S_IWUSR) == 0 &&
        ::chmod(directory_.c_str(), status.st_mode | S_IWUSR) == 0)
      mode_ = status.st_mode;
  }
  WritableParent(const WritableParent&) = delete;
  WritableParent& operator=(const WritableParent&) = delete;
  ~WritableParent() {
    if (mode_) ::chmod(directory_.c_str(), *mode_);
  }

 private:
  const std::string directory_;
  std::optional<mode_t> mode_;
};

class Fetcher {
 public:
  Fetcher(volume::Volume& volume, const PlainTree& tree, Changes& changes, Progress& progress)
      : volume_(volume), tree_(tree), changes_(changes), progress_(progress) {}

  Status run(const Tell& tell) {
    const auto [saves, stored, wanted, left] = TRY(select_files(volume_, tree_, changes_));
    for (const std::string& path : wanted) progress_.total_bytes += stored.at(path).size;
    for (const std::string& path : wanted) {
      const Status made = make(path, stored.at(path));
      if (!made.is(Errc::corrupt) || saves.holding(path) != nullptr) TRY(made);
      if (!made) tell(fmt::format("{} is damaged, and was not fetched", path));
    }
    for (const std::string& path : made_ | std::views::reverse) {
      const fs::Inode& inode = stored.at(path);
      if (inode.is_directory()) TRY(set_attributes(tree_.full(path), inode));
      changes_.known[path] = {TRY(tree_.look(path)), inode.content};
      // A trainer may rotate its checkpoints by their directories' times.
      const std::string parent(parent_of(path));
      if (saves.holding(parent) != nullptr) set_times(tree_.full(parent), stored.at(parent));
    }
    for (const auto& [path, inode] : stored) {
      if (!inode.is_directory() && !inode.unfinished && !TRY(tree_.look(path)))
        changes_.unfetched.insert(path);
    }
    if (!left.empty()) tell(left);
    return {};
  }

  // So that no job finds a part of a checkpoint.
  void undo() {
    for (const std::string& path : made_ | std::views::reverse)
      (void)::remove(tree_.full(path).c_str());
    ::unlink(tree_.full(kFetchName).c_str());
  }

 private:
  Status set_attributes(const std::string& target, const fs::Inode& inode) {
    for (const auto& [name, value] : TRY(fs::load_xattrs(volume_.records(), inode)))
      ::lsetxattr(target.c_str(), name.c_str(), value.data(), value.size(), 0);
    // The files are this user's now, and some filesystems have no modes or times to set.
    if (!S_ISLNK(inode.mode)) ::chmod(target.c_str(), inode.mode & ACCESSPERMS);
    set_times(target, inode);
    return {};
  }

  Status make(const std::string& path, const fs::Inode& inode) {
    const std::string target = tree_.full(path);
    const std::optional<PlainFile> parent = TRY(tree_.look(parent_of(path)));
    if (!parent || !parent->is_directory()) return {};
    const WritableParent writable(target);
    if (inode.is_directory()) {
      TRY(checked(::mkdir(target.c_str(), 0700), target));
    } else if (inode.is_file()) {
      TRY(copy_file(target, inode));
    } else {
      TRY(checked(::symlink(inode.symlink_target.c_str(), target.c_str()), target));
      TRY(set_attributes(target, inode));
    }
    made_.push_back(path);
    return {};
  }

  // A file gets its name once it is whole and has its time, by which the next start trusts it.
  Status copy_file(const std::string& target, const fs::Inode& inode) {
    const std::string partial = tree_.full(kFetchName);
    ::unlink(partial.c_str());
    const auto file = TRY(system_disk().open(partial, {.create = true}));
    const auto bytes = TRY(history::open_bytes(volume_.store(), inode));
    for (uint64_t offset = 0;
         (offset = TRY(next_data(*bytes, offset)).value_or(inode.size)) < inode.size;) {
      for (const SharedBytes& part : TRY(bytes->read(offset, kMiB))) {
        TRY(file->write_at(offset, part.bytes));
        offset += part.bytes.size();
        progress_.done_bytes += part.bytes.size();
      }
    }
    TRY(checked(::truncate(partial.c_str(), static_cast<off_t>(inode.size)), target));
    TRY(inode.size >= history::kLargeBytes ? file->sync() : file->flush());
    TRY(set_attributes(partial, inode));
    return checked(::rename(partial.c_str(), target.c_str()), target);
  }

  volume::Volume& volume_;
  const PlainTree& tree_;
  Changes& changes_;
  Progress& progress_;
  std::vector<std::string> made_;
};

}  // namespace

Result<std::optional<std::string>> set_aside(const PlainTree& tree,
                                             const std::vector<std::string>& files,
                                             const std::vector<std::string>& directories) {
  std::string folder;
  for (int number = 1; folder.empty() || TRY(tree.look(folder)); ++number)
    folder = fmt::format("{}/set-aside/{}", fs::kReservedName, number);
  for (const std::string& path : files) {
    const std::filesystem::path target = tree.full(join_path(folder, path));
    std::error_code problem;
    // As private as any directory that a file comes from.
    if (::mkdir(tree.full(fs::kReservedName).c_str(), 0700) != 0 && errno != EEXIST)
      TRY(checked(-1, target));
    create_directories(target.parent_path(), problem);
    const WritableParent writable(tree.full(path));
    if (!problem) std::filesystem::rename(tree.full(path), target, problem);
    if (problem) return fail_errno(problem.value(), "cannot set aside " + tree.full(path));
  }
  for (const std::string& path : directories | std::views::reverse) {
    const WritableParent writable(tree.full(path));
    ::rmdir(tree.full(path).c_str());
  }
  return files.empty() ? std::nullopt : std::optional(tree.full(folder));
}

Status fetch(volume::Volume& volume, const PlainTree& tree, Changes& changes, const Tell& tell,
             Progress& progress) {
  for (int attempts = 1;; ++attempts) {
    progress.done_bytes = progress.total_bytes = 0;
    Fetcher fetcher(volume, tree, changes, progress);
    Status fetched = fetcher.run(tell);
    if (!fetched) fetcher.undo();
    if (!fetched.is(Errc::corrupt) || attempts == kMostAttempts) return fetched;
  }
}

}  // namespace ckptfs::mirror
