#include "plain_tree.h"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <filesystem>

#include "ckptfs/base/disk.h"
#include "ckptfs/conventions/names.h"
#include "ckptfs/fs/types.h"

namespace ckptfs::mirror {
namespace {

Timestamp time_of(const timespec& time) {
  return {time.tv_sec, static_cast<uint32_t>(time.tv_nsec)};
}

Failure cannot_read(const std::string& path) {
  const int error_number = errno;
  return fail_errno(error_number, "cannot read " + path);
}

Result<std::optional<PlainFile>> look_at(const std::string& path) {
  struct stat status{};
  if (::lstat(path.c_str(), &status) == 0) return PlainFile(status);
  if (errno == ENOENT || errno == ENOTDIR) return std::nullopt;
  return cannot_read(path);
}

}  // namespace

std::string_view parent_of(std::string_view path) {
  const size_t slash = path.rfind('/');
  return path.substr(0, slash == path.npos ? 0 : slash);
}

std::string_view name_of(std::string_view path) { return path.substr(path.rfind('/') + 1); }

bool is_reserved(std::string_view name) { return name == fs::kReservedName || name == kFetchName; }

PlainFile::PlainFile(const struct stat& status)
    : mode(status.st_mode),
      uid(status.st_uid),
      gid(status.st_gid),
      size(static_cast<uint64_t>(status.st_size)),
      links(status.st_nlink),
      identity(status.st_dev, status.st_ino),
      accessed(time_of(status.st_atim)),
      modified(time_of(status.st_mtim)),
      changed(time_of(status.st_ctim)) {}

bool PlainFile::is_unwritten_since(const PlainFile& earlier) const {
  return identity == earlier.identity && (mode & S_IFMT) == (earlier.mode & S_IFMT) &&
         (is_directory() || (size == earlier.size && modified == earlier.modified));
}

// Not by flock(), which the job may want. A directory takes only read locks, so look for another's.
Result<Descriptor> PlainTree::claim() const {
  Descriptor root = TRY(open(""));
  struct flock lock{.l_type = F_RDLCK, .l_whence = SEEK_SET, .l_len = 1};
  ::fcntl(root.get(), F_OFD_SETLK, &lock);
  lock.l_type = F_WRLCK;
  if (::fcntl(root.get(), F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK)
    return fail(Errc::busy, "{} is in use by another ckptfs run", root_);
  return root;
}

Result<std::optional<PlainFile>> PlainTree::look(std::string_view path) const {
  for (std::string_view above = parent_of(path); !above.empty(); above = parent_of(above)) {
    const std::optional<PlainFile> directory = TRY(look_at(full(above)));
    if (!directory || !directory->is_directory()) return std::nullopt;
  }
  return look_at(full(path));
}

Result<Descriptor> PlainTree::open(std::string_view path) const {
  // A pipe may have taken the name.
  Descriptor file(::open(full(path).c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  if (file) return file;
  return cannot_read(full(path));
}

Result<std::string> PlainTree::read_link(std::string_view path) const {
  std::error_code problem;
  std::string target = std::filesystem::read_symlink(full(path), problem);
  if (problem) return fail_errno(problem.value(), "cannot read " + full(path));
  return target;
}

Result<std::vector<PlainTree::Entry>> PlainTree::list(std::string_view directory) const {
  std::vector<Entry> entries;
  for (const std::string& name : TRY(system_disk().list(full(directory)))) {
    std::string path = join_path(directory, name);
    // A volume's root has one that only root can read.
    if (is_reserved(name) || path == "lost+found") continue;
    if (const auto file = TRY(look_at(full(path)))) entries.emplace_back(std::move(path), *file);
  }
  std::ranges::sort(entries, {},
                    [](const Entry& one) { return std::tie(one.second.modified, one.first); });
  return entries;
}

void PlainTree::walk(std::string_view directory, const std::function<void(const Entry&)>& visit,
                     const OnProblem& on_problem) const {
  for (std::vector left = {std::string(directory)}; !left.empty();) {
    const std::string next = std::move(left.back());
    left.pop_back();
    const Result<std::vector<Entry>> entries = list(next);
    if (entries.is(Errc::not_found) || entries.is(Errc::not_directory)) continue;
    if (!entries) {
      on_problem(next, entries.error());
      continue;
    }
    for (const Entry& entry : *entries) {
      visit(entry);
      if (entry.second.is_directory()) left.push_back(entry.first);
    }
  }
}

Result<PlainFile> status_of(const Descriptor& file) {
  struct stat status{};
  if (::fstat(file.get(), &status) != 0) return cannot_read("the file");
  return PlainFile(status);
}

Result<formats::Judgement> judge(const Descriptor& file, std::string_view name) {
  const uint64_t size = TRY(status_of(file)).size;
  const auto read = [&](uint64_t offset, size_t length) -> Result<std::string> {
    std::string text(std::min<uint64_t>(length, size - std::min(size, offset)), '\0');
    text.resize(TRY(read_at(file, offset, {reinterpret_cast<uint8_t*>(text.data()), text.size()})));
    return text;
  };
  // The size on disk says nothing of holes, since filesystems compress.
  const bool has_no_data = ::lseek(file.get(), 0, SEEK_DATA) < 0 && errno == ENXIO;
  const std::string final = conventions::final_of(name);
  return formats::judge(
      {final, size, has_no_data ? 0 : size, conventions::share_count(final), read});
}

Lease try_lease(const Descriptor& file) {
  // A writer that comes meanwhile sends this signal, which is ignored, in place of SIGIO.
  ::fcntl(file.get(), F_SETSIG, SIGURG);
  if (::fcntl(file.get(), F_SETLEASE, F_RDLCK) != 0)
    return errno == EAGAIN ? Lease::refused : Lease::unknown;
  ::fcntl(file.get(), F_SETLEASE, F_UNLCK);
  return Lease::granted;
}

bool grants_leases(const PlainTree& tree) {
  Descriptor nameless(::open(tree.full("").c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600));
  const Descriptor reader(
      ::open(fmt::format("/proc/self/fd/{}", nameless.get()).c_str(), O_RDONLY | O_CLOEXEC));
  nameless = Descriptor();
  return reader && try_lease(reader) == Lease::granted;
}

}  // namespace ckptfs::mirror
