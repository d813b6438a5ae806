// An export into a folder, which may hold the user's own files, or an export that was cut off.

#include <fcntl.h>
#include <sys/file.h>
#include <sys/xattr.h>

#include <cerrno>
#include <climits>
#include <cstdio>
#include <filesystem>

#include "ckptfs/base/hash.h"
#include "ckptfs/base/units.h"
#include "exporter.h"

namespace ckptfs::admin {
namespace {

// In a directory that an export has made, until it is filled and can be given its attributes.
constexpr std::string_view kUnfinishedMark = "/.ckptfs-export";
constexpr size_t kRoomForOwnNames = 40;

Status checked(int outcome, const std::string& path) {
  if (outcome == 0) return {};
  const int error_number = errno;
  return fail_errno(error_number, "cannot write " + printable(path));
}

// Of the link itself. None if there is nothing.
Result<std::optional<struct stat>> status_of(const std::string& path) {
  struct stat status{};
  if (::lstat(path.c_str(), &status) == 0) return status;
  if (errno != ENOENT) TRY(checked(-1, path));
  return std::nullopt;
}

Status rename_without_replacing(const std::string& from, const std::string& to) {
  if (::renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), RENAME_NOREPLACE) == 0) return {};
  if (errno != EINVAL && errno != ENOSYS) return checked(-1, to);
  // NFS, among others, lacks the flag.
  if (TRY(status_of(to))) return fail(Errc::exists, "{} exists already", printable(to));
  return checked(::rename(from.c_str(), to.c_str()), to);
}

// The descriptor's lock tells a running export's partial file from a leftover.
Result<Descriptor> lock_partial(const std::string& path) {
  Descriptor file(::open(path.c_str(), O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  if (file && ::flock(file.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
    return fail(Errc::busy, "another export is writing {}", printable(path));
  return file;
}

// Owners and extended attributes go as far as this user and the target's filesystem allow.
Status copy_attributes(const ExportItem& item, const std::string& target) {
  const fs::Attributes& source = item.attributes;
  const bool owned = ::lchown(target.c_str(), source.uid, source.gid) == 0;
  for (const auto& [name, value] : item.xattrs)
    ::lsetxattr(target.c_str(), name.c_str(), value.data(), value.size(), 0);
  const mode_t mode = source.mode & (owned ? ALLPERMS : ACCESSPERMS);
  if (!S_ISLNK(source.mode)) TRY(checked(::chmod(target.c_str(), mode), target));
  const std::array<timespec, 2> times = {{{source.accessed.seconds, source.accessed.nanoseconds},
                                          {source.modified.seconds, source.modified.nanoseconds}}};
  return checked(::utimensat(AT_FDCWD, target.c_str(), times.data(), AT_SYMLINK_NOFOLLOW), target);
}

class FolderTarget final : public ExportTarget {
 public:
  FolderTarget(std::string top, Exported& exported, Progress& progress)
      : top_(std::move(top)), exported_(exported), progress_(progress) {}

  size_t longest_path() const override {
    return PATH_MAX - std::min<size_t>(PATH_MAX, top_.size() + kRoomForOwnNames);
  }

  Result<bool> has(const ExportItem& item) const override {
    return TRY(status_of(target_of(item))).has_value();
  }

  Result<bool> enter(const ExportItem& directory) override {
    const std::string target = target_of(directory);
    const std::optional<struct stat> there = TRY(status_of(target));
    if (there && !S_ISDIR(there->st_mode)) {
      TRY(conflict(directory));
      return false;
    }
    if (!there) TRY(checked(::mkdir(target.c_str(), 0700), target));
    if (std::error_code ignored; std::filesystem::is_empty(target, ignored)) {
      const std::string mark = target + std::string(kUnfinishedMark);
      // Read-only only if an earlier export has finished it.
      if (!Descriptor(::open(mark.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600)) && !there)
        TRY(checked(-1, mark));
    }
    return true;
  }

  // A directory that had the user's files in it keeps its owner and mode.
  Status leave(const ExportItem& directory) override {
    const std::string target = target_of(directory);
    const bool is_ours = ::unlink((target + std::string(kUnfinishedMark)).c_str()) == 0;
    return is_ours ? copy_attributes(directory, target) : Status();
  }

  Status add(const ExportItem& item) override {
    const fs::Attributes& source = item.attributes;
    const std::string target = target_of(item);
    if (const std::optional<struct stat> there = TRY(status_of(target)))
      return pass_over(item, target, *there);
    if (const auto twin = linked_.find(source.id); twin != linked_.end())
      return checked(::link(twin->second.c_str(), target.c_str()), target);
    if (S_ISREG(source.mode)) return copy_file(item, target);
    if (S_ISLNK(source.mode)) {
      TRY(checked(::symlink(item.link.c_str(), target.c_str()), target));
    } else if (const Status made =
                   checked(::mknod(target.c_str(), source.mode, source.device), target);
               !made) {
      exported_.damaged.push_back({item.path, made.error().message});
      return {};
    }
    if (source.links > 1) linked_[source.id] = target;
    return copy_attributes(item, target);
  }

  Status finish() override {
    std::error_code ignored;
    const bool is_directory = std::filesystem::is_directory(top_, ignored);
    const std::string folder = is_directory ? top_ : top_.substr(0, top_.rfind('/') + 1);
    const Descriptor written(::open(folder.c_str(), O_RDONLY | O_CLOEXEC));
    return written ? checked(::syncfs(written.get()), top_) : Status();
  }

 private:
  std::string target_of(const ExportItem& item) const {
    const std::string target = item.path.empty() ? top_ : top_ + "/" + item.path;
    return item.interrupted ? with_suffix(target, ".interrupted") : target;
  }

  Status conflict(const ExportItem& item) {
    if (item.path.empty())
      return fail(Errc::exists, "{} exists already, and differs; choose a new name",
                  printable(top_));
    exported_.conflicts.push_back({item.path, "the target has something else under that name"});
    return {};
  }

  Status pass_over(const ExportItem& item, const std::string& target, const struct stat& there) {
    const fs::Attributes& source = item.attributes;
    const Result<bool> same = is_same(item, target, there);
    if (same.is(Errc::unavailable)) return Failure(same.error());
    if (!same) exported_.damaged.push_back({item.path, same.error().message});
    if (!same || item.interrupted) return {};
    if (!*same) return conflict(item);
    if (source.links > 1 && !linked_.emplace(source.id, target).second) return {};
    exported_.skipped_files += S_ISREG(source.mode) ? 1 : 0;
    exported_.skipped_bytes += S_ISREG(source.mode) ? source.size : 0;
    return {};
  }

  Result<bool> is_same(const ExportItem& item, const std::string& target,
                       const struct stat& there) {
    const fs::Attributes& source = item.attributes;
    if ((there.st_mode & S_IFMT) != (source.mode & S_IFMT)) return false;
    if (std::error_code ignored; S_ISLNK(source.mode))
      return std::filesystem::read_symlink(target, ignored).native() == item.link;
    if (!S_ISREG(source.mode)) return there.st_rdev == source.device;
    if (static_cast<uint64_t>(there.st_size) != source.size) return false;
    // The same time to the nanosecond was copied from this file. Whole seconds may be chance.
    if (there.st_mtim.tv_sec == source.modified.seconds && there.st_mtim.tv_nsec != 0 &&
        there.st_mtim.tv_nsec == source.modified.nanoseconds)
      return true;
    const fs::Opened ours = TRY(item.open());
    const auto theirs = TRY(system_disk().open(target, {}));
    std::vector<uint8_t> piece(kMiB);
    for (uint64_t offset = 0; offset < source.size; offset += kMiB) {
      const std::string wanted = joined(TRY(ours.handle->bytes().read(offset, kMiB)));
      const size_t length = TRY(theirs->read_at(offset, piece));
      if (!std::ranges::equal(bytes_of(wanted), std::span(piece).first(length))) return false;
      progress_.done_bytes += length;
    }
    return true;
  }

  // A file gets its name only once it is whole and durable, and has its time.
  Status copy_file(const ExportItem& item, const std::string& target) {
    const fs::Attributes& source = item.attributes;
    const size_t name = target.rfind('/') + 1;
    const std::string partial = fmt::format("{}.ckptfs-export-{:016x}", target.substr(0, name),
                                            fast_hash(bytes_of(target.substr(name))));
    TRY(lock_partial(partial));
    ::unlink(partial.c_str());
    const auto file = TRY(system_disk().open(partial, {.create = true}));
    const Descriptor lock = TRY(lock_partial(partial));
    const auto copy = [&]() -> Status {
      const std::optional<Error> damage = TRY(copy_bytes(item, *file));
      TRY(checked(::truncate(partial.c_str(), static_cast<off_t>(source.size)), partial));
      TRY(copy_attributes(item, partial));
      TRY(file->sync());
      if (damage) {
        exported_.damaged.push_back({item.path, damage->message});
        const Status kept = rename_without_replacing(partial, with_suffix(target, ".damaged"));
        return kept.is(Errc::exists) ? Status() : kept;
      }
      TRY(rename_without_replacing(partial, target));
      if (item.interrupted) return {};
      if (source.links > 1) linked_[source.id] = target;
      ++exported_.files;
      exported_.bytes += source.size;
      return {};
    };
    Status copied = copy();
    ::unlink(partial.c_str());
    return copied;
  }

  // Returns why some bytes could not be read, if so.
  Result<std::optional<Error>> copy_bytes(const ExportItem& item, File& file) {
    const uint64_t size = item.attributes.size;
    const Result<fs::Opened> opened = item.open();
    if (!opened) return opened.error();
    std::optional<Error> damage;
    for (uint64_t offset = 0; offset < size;) {
      store::FileReader& bytes = opened->handle->bytes();
      offset = next_data(bytes, offset).value_or(offset).value_or(size);
      const uint64_t end = std::min(end_of_piece(bytes, offset).value_or(offset + kMiB), size);
      const auto parts = bytes.read(offset, end - offset);
      if (parts.is(Errc::unavailable)) return Failure(parts.error());
      if (parts) TRY(file.write_at(offset, bytes_of(joined(*parts))));
      if (!parts && !damage) damage = parts.error();
      progress_.done_bytes += end - offset;
      offset = end;
    }
    return damage;
  }

  const std::string top_;
  Exported& exported_;
  Progress& progress_;
  std::map<InodeId, std::string> linked_;  // The first copy of each file that has several names.
};

}  // namespace

std::unique_ptr<ExportTarget> folder_target(std::string path, Exported& exported,
                                            Progress& progress) {
  return std::make_unique<FolderTarget>(std::move(path), exported, progress);
}

}  // namespace ckptfs::admin
