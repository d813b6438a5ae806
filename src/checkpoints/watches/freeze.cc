#include "freeze.h"

#include <deque>

namespace ckptfs::checkpoints {
namespace {

using Entries = std::map<std::string, Entry>;

// Besides the files that the survey has listed. A directory that would exceed it is left out.
constexpr uint64_t kMaxOtherEntries = 4096;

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
    if (entries.size() < limit && child.inode.is_file() && !child.inode.unfinished &&
        !may_hold_tensors(child.inode) && conventions::kind_of(name) == Kind::other &&
        !conventions::is_step_name(name))
      entries.emplace(history::join_path(path, name), std::move(child));
  }
  return {};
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
                             const Sighting& sighting) {
  const Checkpoint& checkpoint = sighting.checkpoint;
  // A checkpoint that was surveyed without its parent has no name, and paths from itself.
  const std::string from =
      checkpoint.name.empty() ? checkpoint.directory->name() : sighting.directory_path;
  history::Hold hold{.owner = access.uid(), .directory = sighting.top};
  for (const File& file : checkpoint.files) {
    if (file.is_member() || !(file.open || file.inode().unfinished))
      hold.entries.emplace(history::join_path(from, file.path), file.entry);
  }
  if (checkpoint.directory) {
    const std::string top = history::join_path(from, checkpoint.name);
    hold.entries.emplace(top, *checkpoint.directory);
    TRY(add_the_rest(reader, access, top, hold.entries));
  } else {
    TRY(add_small_neighbours(reader, sighting.directory, from, hold.entries));
  }
  add_missing_parents(hold);
  return hold;
}

}  // namespace ckptfs::checkpoints
