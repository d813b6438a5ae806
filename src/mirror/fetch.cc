#include "fetch.h"

#include <fcntl.h>
#include <sys/xattr.h>

#include <cctype>
#include <cerrno>
#include <climits>
#include <filesystem>
#include <ranges>

#include "ckptfs/base/units.h"
#include "ckptfs/conventions/names.h"
#include "ckptfs/fs/walk.h"
#include "ckptfs/history/entry.h"
#include "save_names.h"
#include "stored_saves.h"

namespace ckptfs::mirror {
namespace {

// A checkpoint that turns out to be damaged gives way to the one before it, this often.
constexpr int kMostAttempts = 8;
constexpr uint64_t kMostStateBytes = 64 * kKiB;
constexpr uint64_t kMostPickleBytes = 8 * kMiB;
constexpr uint64_t kSampleBytes = 16 * kKiB;

Status checked(int outcome, const std::string& path) {
  const int error_number = errno;
  return outcome == 0 ? Status() : fail_errno(error_number, "cannot write " + path);
}

void set_times(const std::string& target, const fs::Inode& inode) {
  const std::array<timespec, 2> times = {{{inode.accessed.seconds, inode.accessed.nanoseconds},
                                          {inode.modified.seconds, inode.modified.nanoseconds}}};
  ::utimensat(AT_FDCWD, target.c_str(), times.data(), AT_SYMLINK_NOFOLLOW);
}

// Whether the text has a path that ends in this name, in quotes.
bool mentions(std::string_view text, std::string_view name) {
  return text.find(fmt::format("/{}\"", name)) != text.npos ||
         text.find(fmt::format("\"{}\"", name)) != text.npos;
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
    saves_ = TRY(StoredSaves::of(volume_.checkpoints()));
    TRY(fs::walk(volume_.records(), fs::kRoot,
                 [&](const std::string& path, const fs::Inode& inode) {
                   if (!path.empty()) stored_.emplace(path, inode);
                   return Status();
                 }));
    TRY(choose_saves());
    std::vector<const Stored*> wanted;
    for (const Stored& one : stored_) {
      if (TRY(tree_.look(one.first)) || !TRY(is_wanted(one))) continue;
      wanted.push_back(&one);
      progress_.total_bytes += one.second.size;
    }
    for (const Stored* one : wanted) {
      const Status made = make(one->first, one->second);
      if (!made.is(Errc::corrupt) || saves_.holding(one->first) != nullptr) TRY(made);
      if (!made) tell(fmt::format("{} is damaged, and was not fetched", one->first));
    }
    for (const std::string& path : made_ | std::views::reverse) {
      const fs::Inode& inode = stored_.at(path);
      if (inode.is_directory()) TRY(set_attributes(tree_.full(path), inode));
      changes_.known[path] = {TRY(tree_.look(path)), inode.content};
      // A trainer may rotate its checkpoints by their directories' times.
      const std::string parent(parent_of(path));
      if (saves_.holding(parent) != nullptr) set_times(tree_.full(parent), stored_.at(parent));
    }
    for (const auto& [path, inode] : stored_) {
      if (!inode.is_directory() && !inode.unfinished && !TRY(tree_.look(path)))
        changes_.unfetched.insert(path);
    }
    if (!left_saves_.empty() || !left_files_.empty()) tell(describe_what_is_left());
    return {};
  }

  // So that no job finds a part of a checkpoint.
  void undo() {
    for (const std::string& path : made_ | std::views::reverse)
      (void)::remove(tree_.full(path).c_str());
    ::unlink(tree_.full(kFetchName).c_str());
  }

 private:
  using Stored = std::pair<const std::string, fs::Inode>;

  // The text in which a save's file may name other checkpoints.
  Result<std::string> state_in(const Stored& file) {
    const bool is_json = file.first.ends_with(".json");
    if (!is_json && !file.first.ends_with(".ckpt")) return "";
    const auto bytes = TRY(history::open_bytes(volume_.store(), file.second));
    std::string text = joined(TRY(bytes->read(0, is_json ? kMostStateBytes : kMostPickleBytes)));
    if (is_json) return text;
    // Lightning's pickle is at the start of its file, and has the value right after the key.
    const size_t key = text.find("best_model_path");
    const size_t end = text.find(".ckpt", key);
    return end != text.npos && end - key < PATH_MAX ? text.substr(key, end - key) + ".ckpt\"" : "";
  }

  Status choose_saves() {
    for (const Save& save : saves_.all()) {
      // One that is partly there is made whole.
      const auto is_there = [&](const Save::File& file) {
        return changes_.known.contains(file.path);
      };
      if (is_sound(&save) && (std::ranges::any_of(save.files, is_there) || may_be_data(save)))
        chosen_.insert(&save);
      if (!save.may_be_resumed) continue;
      chosen_.insert(&save);
      // A trainer's state names its best checkpoint, which it loads again at the end.
      for (const Save::File& file : save.files) {
        const auto found = stored_.find(file.path);
        if (file.is_member && found != stored_.end())
          states_[std::string(parent_of(save.path))] += TRY(state_in(*found));
      }
    }
    for (const Save& save : saves_.all()) {
      const auto state = states_.find(std::string(parent_of(save.path)));
      if (is_sound(&save) && state != states_.end() && mentions(state->second, name_of(save.path)))
        chosen_.insert(&save);
    }
    for (const auto& [path, inode] : stored_) {
      if (!S_ISLNK(inode.mode) || !is_chosen(saves_.holding(path))) continue;
      const std::string target =
          (std::filesystem::path(tree_.full(parent_of(path))) / inode.symlink_target)
              .lexically_normal();
      const std::string root = tree_.full("") + "/";
      if (!target.starts_with(root)) continue;
      const std::string inner = target.substr(root.size());
      linked_.insert(inner);
      if (const Save* const save = saves_.holding(inner); is_sound(save)) chosen_.insert(save);
    }
    return {};
  }

  // A small file such as "latents_3.pt", which the job may need along with its neighbours.
  bool may_be_data(const Save& save) const {
    const std::string_view name = name_of(save.path);
    const auto found = stored_.find(save.path);
    return found != stored_.end() && found->second.is_file() &&
           found->second.size <= kSmallFileBytes &&
           std::isalpha(static_cast<unsigned char>(name[0])) != 0 &&
           !conventions::is_step_name(name) && !conventions::suggests_weights(name) &&
           !conventions::suggests_checkpoint(name) && save.files.size() == 1;
  }

  bool is_chosen(const Save* save) const { return save == nullptr || chosen_.contains(save); }

  Result<bool> is_wanted(const Stored& one) {
    const auto& [path, inode] = one;
    const Save* const save = saves_.holding(path);
    if (!is_chosen(save)) left_saves_.insert(save);
    if (!is_chosen(save) || (inode.unfinished && !is_log(path))) return false;
    if (inode.is_directory()) return !is_an_empty_step(path);
    if (!inode.is_file()) return S_ISLNK(inode.mode);
    if (save != nullptr || inode.size <= kSmallFileBytes || is_log(path) || linked_.contains(path))
      return true;
    // A job may append to any text.
    const auto start = TRY(history::open_bytes(volume_.store(), inode))->read(0, kSampleBytes);
    if (start && joined(*start).find('\0') == std::string::npos) return true;
    left_files_.push_back(path);
    return false;
  }

  // What a rotation that was cut off has left. A job might take it for its newest checkpoint.
  bool is_an_empty_step(const std::string& path) const {
    if (conventions::numbering_of_directory(name_of(path)).order.empty() ||
        saves_.holding(parent_of(path)) != nullptr)
      return false;
    for (auto next = stored_.lower_bound(path + "/");
         next != stored_.end() && is_at_or_below(next->first, path); ++next) {
      if (!next->second.is_directory()) return false;
    }
    return true;
  }

  std::string describe_what_is_left() const {
    std::string text = "left in the store:";
    if (const size_t count = left_saves_.size(); count > 0)
      text += fmt::format(" {} other checkpoint{}", count, count == 1 ? "" : "s");
    if (left_files_.empty()) return text;
    text += (left_saves_.empty() ? " " : ", and ") + left_files_.front();
    if (left_files_.size() > 1) text += fmt::format(" and {} more", left_files_.size() - 1);
    return text + ", over " + format_size(kSmallFileBytes);
  }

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
  StoredSaves saves_;
  std::map<std::string, fs::Inode> stored_;
  std::map<std::string, std::string> states_;  // The JSON of the chosen saves, by their run.
  std::set<const Save*> chosen_;
  std::set<std::string> linked_;
  std::set<const Save*> left_saves_;
  std::vector<std::string> left_files_;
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
    const std::filesystem::path target = tree.full(join(folder, path));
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
