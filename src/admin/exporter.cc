#include "exporter.h"

#include <fcntl.h>
#include <sys/xattr.h>

#include <cerrno>
#include <climits>
#include <filesystem>
#include <map>

#include "ckptfs/base/descriptor.h"
#include "ckptfs/base/units.h"
#include "ckptfs/fs/depth.h"

namespace ckptfs::admin {
namespace {

Status checked(int outcome, const std::string& path) {
  if (outcome == 0) return {};
  const int error_number = errno;
  return fail_errno(error_number, "cannot write " + path);
}

struct Exporter {
  fs::Filesystem& filesystem;
  Progress& progress;
  const OnDamage& on_damage;
  Exported exported;
  std::map<InodeId, std::string> linked;
  size_t depth = 0;

  // A failure to read is reported and passed over. A failure to write ends the export.
  Status copy(const fs::Attributes& source, const std::string& path, std::string target) {
    if (const auto twin = linked.find(source.id); twin != linked.end()) {
      return checked(::link(twin->second.c_str(), target.c_str()), target);
    }
    const std::string asked = target;
    if (S_ISDIR(source.mode)) {
      if (::mkdir(target.c_str(), 0700) != 0 && errno != EEXIST) return checked(-1, target);
      ++depth;
      TRY(copy_entries(source.id, path, target));
      --depth;
    } else if (S_ISREG(source.mode)) {
      target = TRY(copy_bytes(source, path, target));
    } else if (S_ISLNK(source.mode)) {
      TRY(checked(::symlink(TRY(filesystem.read_link(source.id)).c_str(), target.c_str()), target));
    } else if (const Status made =
                   checked(::mknod(target.c_str(), source.mode, source.device), target);
               !made) {
      on_damage(path, made.error());
      return {};
    }
    if (!S_ISDIR(source.mode) && source.links > 1 && target == asked) linked[source.id] = target;
    return copy_attributes(source, target);
  }

  Status copy_entries(InodeId directory, const std::string& path, const std::string& target) {
    for (uint64_t cookie = fs::kLastDotCookie;;) {
      const auto entries = filesystem.list(directory, cookie, 256);
      if (!entries) on_damage(path + "/", entries.error());
      if (!entries || entries->empty()) return {};
      for (const fs::DirectoryEntry& entry : *entries) {
        const std::string child_path = (path.empty() ? "" : path + "/") + entry.name;
        const Result<fs::Attributes> child = find_if_in_reach(directory, entry, target);
        if (!child) {
          on_damage(child_path, child.error());
          continue;
        }
        filesystem.remember(child->id);
        TRY(copy(*child, child_path, target + "/" + entry.name));
        filesystem.forget(child->id, 1);
      }
      cookie = entries->back().cookie;
    }
  }

  // Fails for an entry that is too deep, so that the export can skip it and go on.
  Result<fs::Attributes> find_if_in_reach(InodeId directory, const fs::DirectoryEntry& entry,
                                          const std::string& target) {
    constexpr size_t kRoomForOwnNames = 40;
    if ((S_ISDIR(entry.type) && depth > fs::kMaxDepth) ||
        target.size() + entry.name.size() + kRoomForOwnNames >= PATH_MAX) {
      return fail(Errc::name_too_long, "it lies too deep; export it by its own path");
    }
    return filesystem.lookup({directory, entry.name});
  }

  // Returns the name written: `target` if the file is whole, or else NAME.damaged.
  Result<std::string> copy_bytes(const fs::Attributes& source, const std::string& path,
                                 const std::string& target) {
    const std::string partial =
        target.substr(0, target.rfind('/') + 1) + fmt::format(".ckptfs-export-{}", source.id.value);
    const auto file = TRY(system_disk().open(partial, {.create = true}));
    const Result<fs::Opened> opened = filesystem.open({}, source.id, {});
    Status damage = opened ? Status() : Failure(opened.error());
    for (uint64_t offset = 0; opened && offset < source.size;) {
      store::FileReader& bytes = opened->handle->bytes();
      offset = next_data(bytes, offset).value_or(offset).value_or(source.size);
      const uint64_t end =
          std::min(end_of_piece(bytes, offset).value_or(offset + kMiB), source.size);
      const auto parts = bytes.read(offset, end - offset);
      if (parts.is(Errc::unavailable)) {
        (void)system_disk().remove(partial);
        return Failure(parts.error());
      }
      if (parts) TRY(file->write_at(offset, bytes_of(joined(*parts))));
      if (!parts && damage) damage = Failure(parts.error());
      progress.done_bytes += end - offset;
      offset = end;
    }
    TRY(checked(::truncate(partial.c_str(), static_cast<off_t>(source.size)), partial));
    TRY(file->sync());
    std::string name = damage ? target : target.substr(0, target.rfind('/') + 1 + 247) + ".damaged";
    TRY(system_disk().rename(partial, name));
    if (!damage) on_damage(path, damage.error());
    exported.files += damage ? 1 : 0;
    exported.bytes += damage ? source.size : 0;
    return name;
  }

  // Owners and extended attributes go as far as this user and the target's filesystem allow.
  Status copy_attributes(const fs::Attributes& source, const std::string& target) {
    const bool owned = ::lchown(target.c_str(), source.uid, source.gid) == 0;
    for (const std::string& name :
         filesystem.list_xattrs(source.id).value_or(std::vector<std::string>())) {
      if (const auto value = filesystem.get_xattr(source.id, name)) {
        ::lsetxattr(target.c_str(), name.c_str(), value->data(), value->size(), 0);
      }
    }
    const mode_t mode = source.mode & (owned ? ALLPERMS : ACCESSPERMS);
    if (!S_ISLNK(source.mode)) TRY(checked(::chmod(target.c_str(), mode), target));
    const std::array<timespec, 2> times = {
        {{source.accessed.seconds, source.accessed.nanoseconds},
         {source.modified.seconds, source.modified.nanoseconds}}};
    return checked(::utimensat(AT_FDCWD, target.c_str(), times.data(), AT_SYMLINK_NOFOLLOW),
                   target);
  }
};

Result<fs::Attributes> find(fs::Filesystem& filesystem, const std::string& path) {
  fs::Attributes found = TRY(filesystem.attributes(fs::kRoot));
  for (const auto& part : std::filesystem::path(path).lexically_normal().relative_path()) {
    if (part.empty() || part == ".") continue;
    const InodeId directory = found.id;
    Result<fs::Attributes> child = filesystem.lookup({directory, part});
    // Follow symbolic links within a directory, such as the one to the latest version.
    if (child && S_ISLNK(child->mode))
      child = filesystem.lookup({directory, TRY(filesystem.read_link(child->id))});
    if (child.is(Errc::not_found))
      return fail(Errc::not_found, "the store holds no {}", printable(path));
    found = TRY(std::move(child));
  }
  return found;
}

}  // namespace

Result<Exported> export_tree(fs::Filesystem& filesystem, const std::string& path,
                             const std::string& target, Progress& progress,
                             const OnDamage& on_damage) {
  const fs::Attributes source = TRY(find(filesystem, path));
  const auto existing = system_disk().list(target);
  if (!existing.is(Errc::not_found) && !(S_ISDIR(source.mode) && existing && existing->empty())) {
    return fail(Errc::exists, "{} exists already; choose a new name", printable(target));
  }
  Exporter exporter{filesystem, progress, on_damage};
  TRY(exporter.copy(source, S_ISDIR(source.mode) ? "" : path, target));
  const Descriptor written(
      ::open(target.substr(0, target.rfind('/') + 1).c_str(), O_RDONLY | O_CLOEXEC));
  if (written) TRY(checked(::syncfs(written.get()), target));
  return exporter.exported;
}

}  // namespace ckptfs::admin
