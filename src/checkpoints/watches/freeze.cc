#include "freeze.h"

#include <deque>
#include <filesystem>

namespace ckptfs::checkpoints {
namespace {

using Entries = std::map<std::string, Entry>;

// Besides the files that the survey has listed. A directory that would exceed it is left out.
constexpr uint64_t kMaxOtherEntries = 4096;

std::string normal(const std::filesystem::path& path) {
  std::string text = path.lexically_normal();
  if (text.ends_with('/')) text.pop_back();
  return text == "." ? "" : text;
}

// Logs, tables and folders without tensors, which a loader may need though no save is judged by
// them.
Status add_the_rest(kv::Reader& reader, const history::Access& access, const std::string& top,
                    Entries& entries) {
  uint64_t room = kMaxOtherEntries + entries.size();
  for (std::deque<std::string> waiting = {top}; !waiting.empty(); waiting.pop_front()) {
    const Entry& directory = entries.at(waiting.front());
    if (directory.inode.entries > room || !access.require_readable(reader, directory, "")) continue;
    room -= directory.inode.entries;
    for (Entry& child : TRY(history::children_of(reader, directory))) {
      std::string path = history::join_path(waiting.front(), child.name());
      if (child.is_directory()) waiting.push_back(path);
      // Tensors that the survey did not see are those of the next save.
      if (child.is_directory() || (!child.inode.unfinished && !child.inode.has_tensors))
        entries.emplace(std::move(path), std::move(child));
    }
  }
  return {};
}

// Such as the config.json that a loader wants beside model.safetensors.
Status add_small_neighbours(kv::Reader& reader, const Entry& directory, const std::string& path,
                            Entries& entries) {
  constexpr size_t kMost = 64;
  if (directory.inode.entries > kMaxOtherEntries) return {};
  const size_t limit = entries.size() + kMost;
  for (Entry& child : TRY(history::children_of(reader, directory))) {
    const std::string name = child.name();
    if (entries.size() < limit && !child.is_directory() && !child.inode.unfinished &&
        !may_hold_tensors(child.inode) && conventions::kind_of(name) == Kind::other &&
        !conventions::is_step_name(name))
      entries.emplace(history::join_path(path, name), std::move(child));
  }
  return {};
}

// A link to something that is not held must lead out of ".ckptfs/held/NUMBER", to the live tree.
void redirect_links(Entries& entries, const std::optional<std::string>& own_directory) {
  for (auto& [path, entry] : entries) {
    std::string& target = entry.inode.symlink_target;
    if (target.empty() || target.starts_with('/')) continue;
    const std::string meant = normal(std::filesystem::path(path).parent_path() / target);
    const bool stays_inside = own_directory && !meant.starts_with("..") &&
                              (own_directory->empty() || meant.starts_with(*own_directory + "/"));
    if (stays_inside || entries.contains(meant)) continue;
    target = "../../../";
    for (auto levels = std::ranges::count(path, '/'); levels > 0; --levels) target += "../";
    entry.inode.size = target.append(meant).size();
  }
}

// Those on the way to the checkpoint, and any that has just been removed.
void add_missing_parents(history::Hold& hold) {
  const Timestamp now = wall_time();
  for (const auto& [path, entry] : hold.entries) {
    for (size_t begin = 0, end = 0; (end = path.find('/', begin)) != path.npos; begin = end + 1) {
      Entry parent{{{}, S_IFDIR | S_IRWXU, hold.owner, entry.inode.gid, now, now, now}};
      parent.inode.place.name = path.substr(begin, end - begin);
      hold.entries.emplace(path.substr(0, end), std::move(parent));
    }
  }
}

}  // namespace

Result<history::Hold> freeze(kv::Reader& reader, const history::Access& access,
                             const Sighting& sighting, const std::string& watched) {
  const Checkpoint& checkpoint = sighting.checkpoint;
  const std::string from = history::join_path(watched, sighting.directory_path);
  history::Hold hold{.owner = access.uid()};
  for (const File& file : checkpoint.files) {
    std::string path = normal(history::join_path(
        from, sighting.is_the_watched ? checkpoint.inner_path(file) : file.path));
    if ((file.is_member() || !(file.open || file.inode().unfinished)) && !path.starts_with("../"))
      hold.entries.emplace(std::move(path), file.entry);
  }
  std::optional<std::string> own;
  if (checkpoint.directory) {
    own = sighting.is_the_watched ? from : history::join_path(from, checkpoint.name);
    hold.entries.emplace(*own, *checkpoint.directory);
    TRY(add_the_rest(reader, access, *own, hold.entries));
    hold.entries.erase("");  // The hold's top stands for it.
  } else {
    TRY(add_small_neighbours(reader, sighting.directory, from, hold.entries));
  }
  redirect_links(hold.entries, own);
  add_missing_parents(hold);
  return hold;
}

}  // namespace ckptfs::checkpoints
