#include "exporter.h"

#include <filesystem>

#include "ckptfs/base/units.h"
#include "ckptfs/fs/depth.h"
#include "ckptfs/history/request_context.h"
#include "paths.h"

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

  Status copy(const fs::Attributes& source, const std::string& path) {
    TRY(progress.keep_going());
    const Result<ExportItem> item = describe(source, path);
    if (item.is(Errc::unavailable)) return Failure(item.error());
    if (!item) {
      exported.damaged.push_back({path, item.error().message});
      return {};
    }
    if (item->interrupted) exported.interrupted.push_back({path, "its writer has not finished it"});
    if (!S_ISDIR(source.mode)) return target.add(*item);
    if (!TRY(target.enter(*item))) return {};
    ++depth;
    TRY(copy_entries(source.id, path));
    --depth;
    return target.leave(*item);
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
      if (!entries) exported.damaged.push_back({path + "/", entries.error().message});
      if (!entries || entries->empty()) return {};
      for (const fs::DirectoryEntry& entry : *entries) {
        const std::string child_path = history::join_path(path, entry.name);
        const Result<fs::Attributes> child = find_if_in_reach(directory, entry, child_path);
        if (!child) {
          exported.damaged.push_back({child_path, child.error().message});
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

Status export_tree(volume::Volume& volume, const std::string& path, ExportTarget& target,
                   Exported& exported, Progress& progress) {
  Exporter exporter{volume, target, exported, progress};
  TRY(exporter.copy(TRY(resolve(volume.filesystem(), path)).attributes, ""));
  return target.finish();
}

}  // namespace ckptfs::admin
