#include "exporter.h"

#include <set>

#include "ckptfs/base/units.h"
#include "ckptfs/fs/depth.h"
#include "ckptfs/history/request_context.h"

namespace ckptfs::admin {
namespace {

// A failure to read is reported and passed over.
struct Exporter {
  volume::Volume& volume;
  ExportTarget& target;
  Exported& exported;
  Progress& progress;
  fs::Filesystem& filesystem = volume.filesystem();
  size_t depth = 0;
  std::set<std::string> checkpoint_paths;
  // Which entries a pass over a checkpoint takes, by whether the target has them.
  enum class Taking { all, present, absent } taking = Taking::all;

  // An export must get what it can of a damaged store, so a failure here is of no account.
  void find_checkpoints(InodeId directory) {
    const auto note = [&](const checkpoints::CheckpointInfo& one) {
      using checkpoints::State;
      checkpoint_paths.insert(one.path);
      if (one.state == State::saving || one.state == State::unfinished) {
        exported.incomplete.push_back(
            {one.path, fmt::format("it is {}: {}", checkpoints::describe(one.state), one.reason)});
      }
    };
    (void)volume.checkpoints().list({volume.history(), {}, directory, "", progress}, note);
  }

  Status copy(const fs::Attributes& source, const std::string& path) {
    TRY(progress.keep_going());
    const Result<ExportItem> item = describe(source, path);
    if (item.is(Errc::unavailable)) return Failure(item.error());
    if (!item) {
      note_damage(path, item.error());
      return {};
    }
    const bool is_present = TRY(target.has(*item));
    if (taking == Taking::present && !is_present) return {};
    if (taking == Taking::absent && is_present && !S_ISDIR(source.mode)) return {};
    if (item->interrupted) exported.interrupted.push_back({path, "its writer has not finished it"});
    if (!S_ISDIR(source.mode)) return target.add(*item);
    if (!TRY(target.enter(*item))) return {};
    ++depth;
    const bool may_mix = is_present && taking == Taking::all && checkpoint_paths.contains(path);
    TRY(may_mix ? add_to_checkpoint(source.id, path) : copy_entries(source.id, path));
    --depth;
    return taking == Taking::present ? Status() : target.leave(*item);
  }

  // Compares first, since a checkpoint with files of two saves would load without complaint.
  Status add_to_checkpoint(InodeId directory, const std::string& path) {
    const size_t conflicts = exported.conflicts.size();
    taking = Taking::present;
    TRY(copy_entries(directory, path));
    taking = Taking::absent;
    if (exported.conflicts.size() == conflicts) {
      TRY(copy_entries(directory, path));
    } else {
      exported.withheld.push_back({path, "the target's may be another save"});
    }
    taking = Taking::all;
    return {};
  }

  void note_damage(const std::string& path, const Error& error) {
    // The second pass will meet it again.
    if (taking != Taking::present) exported.damaged.push_back({path, error.message});
  }

  Result<ExportItem> describe(const fs::Attributes& source, const std::string& path) {
    const InodeId id = source.id;
    ExportItem item{path, source};
    for (const std::string& name :
         filesystem.list_xattrs(id).value_or(std::vector<std::string>())) {
      if (const auto value = filesystem.get_xattr(id, name)) item.xattrs[name] = *value;
    }
    if (S_ISLNK(source.mode)) item.link = TRY(filesystem.read_link(id));
    if (!S_ISREG(source.mode)) return item;
    const history::Request request{volume.history(), {}, id, "", progress};
    item.interrupted =
        TRY(volume.checkpoints().is_torn(TRY(history::RequestContext(request).entry()).inode));
    item.open = [this, id] { return filesystem.open({}, id, {}); };
    return item;
  }

  Status copy_entries(InodeId directory, const std::string& path) {
    for (uint64_t cookie = fs::kLastDotCookie;;) {
      const auto entries = filesystem.list(directory, cookie, 256);
      if (!entries) note_damage(path + "/", entries.error());
      if (!entries || entries->empty()) return {};
      for (const fs::DirectoryEntry& entry : *entries) {
        const std::string child_path = history::join_path(path, entry.name);
        const Result<fs::Attributes> child = find_if_in_reach(directory, entry, child_path);
        if (!child) {
          note_damage(child_path, child.error());
          continue;
        }
        filesystem.remember(child->id);
        TRY(copy(*child, child_path));
        filesystem.forget(child->id, 1);
      }
      cookie = entries->back().cookie;
    }
  }

  // Fails for an entry that is too deep, so that the export can skip it and go on.
  Result<fs::Attributes> find_if_in_reach(InodeId directory, const fs::DirectoryEntry& entry,
                                          const std::string& path) {
    if ((S_ISDIR(entry.type) && depth > fs::kMaxDepth) || path.size() > target.longest_path())
      return fail(Errc::name_too_long, "it lies too deep; export it by its own path");
    return filesystem.lookup({directory, entry.name});
  }
};

}  // namespace

std::string with_suffix(const std::string& path, std::string_view suffix) {
  const size_t name = path.rfind('/') + 1;
  return path.substr(0, name + fs::kMaxNameLength - suffix.size()).append(suffix);
}

Status export_tree(volume::Volume& volume, const fs::Attributes& source, ExportTarget& target,
                   Exported& exported, Progress& progress) {
  Exporter exporter{volume, target, exported, progress};
  if (S_ISDIR(source.mode)) exporter.find_checkpoints(source.id);
  TRY(exporter.copy(source, ""));
  return target.finish();
}

}  // namespace ckptfs::admin
