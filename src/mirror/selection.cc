#include "selection.h"

#include <cctype>
#include <filesystem>

#include "ckptfs/base/units.h"
#include "ckptfs/checkpoints/best.h"
#include "ckptfs/conventions/names.h"
#include "ckptfs/fs/walk.h"
#include "ckptfs/history/entry.h"
#include "save_names.h"

namespace ckptfs::mirror {
namespace {

// Other files of this size or less are fetched, and so are logs and text of any size.
constexpr uint64_t kSmallFileBytes = 16 * kMiB;
constexpr uint64_t kSampleBytes = 16 * kKiB;

class Selector {
 public:
  Selector(volume::Volume& volume, const PlainTree& tree, const Changes& changes)
      : volume_(volume), tree_(tree), changes_(changes) {}

  Result<Selection> run() {
    saves_ = TRY(StoredSaves::of(volume_.checkpoints()));
    TRY(fs::walk(volume_.records(), fs::kRoot,
                 [&](const std::string& path, const fs::Inode& inode) {
                   if (!path.empty()) stored_.emplace(path, inode);
                   return Status();
                 }));
    TRY(choose_saves());
    std::vector<std::string> wanted;
    for (const Stored& one : stored_) {
      if (!TRY(tree_.look(one.first)) && TRY(is_wanted(one))) wanted.push_back(one.first);
    }
    return Selection{std::move(saves_), std::move(stored_), std::move(wanted),
                     describe_what_is_left()};
  }

 private:
  using Stored = std::pair<const std::string, fs::Inode>;

  Status choose_saves() {
    for (const Save& save : saves_.all()) {
      // One that is partly there is made whole.
      const auto is_there = [&](const Save::File& file) {
        return changes_.known.contains(file.path);
      };
      if (is_sound(&save) && (std::ranges::any_of(save.files, is_there) || may_be_data(save) ||
                              saves_.is_shifted(save)))
        chosen_.insert(&save);
      if (!save.may_be_resumed) continue;
      chosen_.insert(&save);
      for (const Save::File& file : save.files) {
        const auto found = stored_.find(file.path);
        if (file.is_member && found != stored_.end())
          states_[std::string(parent_of(save.path))] +=
              TRY(checkpoints::state_in(volume_.store(), file.path, found->second));
      }
    }
    for (const Save& save : saves_.all()) {
      const auto state = states_.find(std::string(parent_of(save.path)));
      if (is_sound(&save) && state != states_.end() &&
          checkpoints::mentions(state->second, name_of(save.path)))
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
         next != stored_.end() && is_within(next->first, path); ++next) {
      if (!next->second.is_directory()) return false;
    }
    return true;
  }

  std::string describe_what_is_left() const {
    if (left_saves_.empty() && left_files_.empty()) return "";
    std::string text = "left in the store:";
    if (const size_t count = left_saves_.size(); count > 0)
      text += fmt::format(" {} other checkpoint{}", count, count == 1 ? "" : "s");
    if (left_files_.empty()) return text;
    text += (left_saves_.empty() ? " " : ", and ") + left_files_.front();
    if (left_files_.size() > 1) text += fmt::format(" and {} more", left_files_.size() - 1);
    return text + ", over " + format_size(kSmallFileBytes);
  }

  volume::Volume& volume_;
  const PlainTree& tree_;
  const Changes& changes_;
  StoredSaves saves_;
  std::map<std::string, fs::Inode> stored_;
  std::map<std::string, std::string> states_;  // The state_in() of the chosen saves, by their run.
  std::set<const Save*> chosen_;
  std::set<std::string> linked_;
  std::set<const Save*> left_saves_;
  std::vector<std::string> left_files_;
};

}  // namespace

Result<Selection> select_files(volume::Volume& volume, const PlainTree& tree,
                               const Changes& changes) {
  return Selector(volume, tree, changes).run();
}

}  // namespace ckptfs::mirror
