#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <set>

#include "ckptfs/base/child.h"
#include "command.h"
#include "output.h"

namespace ckptfs::cli {
namespace {

namespace files = std::filesystem;
using Listing = std::set<files::path>;

constexpr const char* kProgram = "bin/ckptfs";
constexpr const char* kShipped = "libexec/ckptfs/files";        // What a wheel or a tarball holds.
constexpr const char* kInstalled = "libexec/ckptfs/installed";  // What this command has copied.
constexpr const char* kSystemPrefix = "/usr/local";
constexpr std::array kHelpers = {"mount.ckptfs", "mount.fuse.ckptfs", "umount.fuse.ckptfs"};

Listing read_listing(const files::path& path) {
  Listing listing;
  std::ifstream lines(path);
  for (std::string line; std::getline(lines, line);) listing.insert(line);
  return listing;
}

Status record_as_installed(const Listing& listing, const files::path& prefix) {
  files::create_directories((prefix / kInstalled).parent_path());
  const files::path draft = (prefix / kInstalled) += ".new";
  std::ofstream lines(draft);
  for (const files::path& file : listing) lines << file.string() << '\n';
  if (!lines.flush()) return fail_errno(errno, "cannot write " + draft.string());
  files::rename(draft, prefix / kInstalled);
  return {};
}

// Skips symbolic links: those belong to pipx or uv, which has replaced our copy.
Listing installed_in(const files::path& prefix) {
  Listing listing = read_listing(prefix / kInstalled);
  std::erase_if(listing, [&](const files::path& file) { return files::is_symlink(prefix / file); });
  return listing;
}

Status refuse_to_replace(const files::path& path) {
  return fail(Errc::exists, "{} belongs to another installation; remove that first", path.string());
}

// The shipped files, except those that pip, pipx or uv has already put in place.
Result<Listing> files_to_keep(const files::path& own, const files::path& prefix,
                              const Listing& old) {
  const auto is_in_place = [&](const files::path& file) {
    std::error_code absent;
    return !old.contains(file) && files::equivalent(own / file, prefix / file, absent);
  };
  const bool has_program = is_in_place(kProgram);
  Listing wanted;
  for (const files::path& file : read_listing(own / kShipped)) {
    if (is_in_place(file) || (has_program && *file.begin() == "libexec")) continue;
    if (!files::exists(own / file))
      return fail(Errc::not_found, "this copy of ckptfs lacks {}", (own / file).string());
    if (files::exists(prefix / file) && !old.contains(file)) TRY(refuse_to_replace(prefix / file));
    wanted.insert(file);
  }
  return wanted;
}

// mount(8) looks only in /sbin.
files::path helpers_for(const files::path& prefix) {
  return prefix == kSystemPrefix ? "/sbin" : prefix / "sbin";
}

bool is_our_helper(const files::path& link, const files::path& prefix) {
  std::error_code no_link;
  return files::read_symlink(link, no_link) == prefix / kProgram;
}

// All are copied before any is renamed into place, so a full disk leaves the old version whole, and
// mounts that are running keep theirs.
void copy_files(const Listing& listing, const files::path& from, const files::path& to) {
  const auto draft_of = [&](const files::path& file) { return (to / file) += ".new"; };
  try {
    for (const files::path& file : listing) {
      files::create_directories((to / file).parent_path());
      files::remove(draft_of(file));
      files::copy_file(from / file, draft_of(file));
      files::permissions(draft_of(file), static_cast<files::perms>(file == kProgram ? 0755 : 0644));
    }
  } catch (const files::filesystem_error&) {
    std::error_code absent;
    for (const files::path& file : listing) files::remove(draft_of(file), absent);
    throw;
  }
  for (const files::path& file : listing) files::rename(draft_of(file), to / file);
}

void remove_files(const Listing& listing, const Listing& but, const files::path& prefix) {
  for (const files::path& file : listing) {
    if (!but.contains(file)) files::remove(prefix / file);
  }
  std::error_code not_empty;
  for (const char* own :
       {"libexec/ckptfs", "share/doc/ckptfs/licenses", "share/doc/ckptfs/docs/internals",
        "share/doc/ckptfs/docs", "share/doc/ckptfs"})
    files::remove(prefix / own, not_empty);
}

Status install(const files::path& prefix) {
  const files::path own = files::canonical("/proc/self/exe").parent_path().parent_path();
  if (!files::exists(own / kShipped)) {
    return fail(Errc::unsupported,
                "this ckptfs is not from a wheel or a tarball; the Debian package "
                "and meson install put these files in place themselves");
  }
  for (const char* name : kHelpers) {
    const files::path link = helpers_for(prefix) / name;
    if (files::exists(link) && !is_our_helper(link, prefix)) return refuse_to_replace(link);
  }
  const Listing old = installed_in(prefix);
  const Listing wanted = TRY(files_to_keep(own, prefix, old));
  Listing both = old;
  both.insert(wanted.begin(), wanted.end());
  TRY(record_as_installed(both, prefix));  // First, so that an interrupted run can be repeated.
  if (own != files::weakly_canonical(prefix)) copy_files(wanted, own, prefix);
  remove_files(old, wanted, prefix);
  TRY(record_as_installed(wanted, prefix));
  files::create_directories(helpers_for(prefix));
  for (const char* name : kHelpers) {
    files::remove(helpers_for(prefix) / name);
    files::create_symlink(prefix / kProgram, helpers_for(prefix) / name);
  }
  if (prefix == kSystemPrefix) files::create_directories("/etc/ckptfs");
  tell(fmt::format("installed in {}; run this again after each upgrade", prefix.string()));
  return {};
}

Status uninstall(const files::path& prefix) {
  if (!files::exists(prefix / kInstalled))
    return fail(Errc::not_found, "ckptfs install has put nothing in {}", prefix.string());
  for (const char* name : kHelpers) {
    const files::path link = helpers_for(prefix) / name;
    if (is_our_helper(link, prefix)) files::remove(link);
  }
  Listing listing = installed_in(prefix);
  listing.insert(kInstalled);
  remove_files(listing, {}, prefix);
  tell(fmt::format("removed from {}; stores and config files are left", prefix.string()));
  return {};
}

Result<files::path> prefix_of(const Arguments& arguments) {
  if (arguments.has("--prefix"))
    return (files::absolute(arguments["--prefix"]) / "").lexically_normal().parent_path();
  if (::geteuid() == 0) return kSystemPrefix;
  if (const char* home = std::getenv("HOME")) return files::path(home) / ".local";
  return fail(Errc::invalid, "HOME is not set; give --prefix");
}

Status run(const Arguments& arguments) try {
  const files::path prefix = TRY(prefix_of(arguments));
  ::umask(022);
  TRY(arguments.has("--remove") ? uninstall(prefix) : install(prefix));
  if (prefix == kSystemPrefix && files::exists("/run/systemd/system"))
    TRY(run_quietly({"systemctl", "daemon-reload"}));
  if (prefix != kSystemPrefix && !arguments.has("--remove"))
    tell("systemd and mount(8) find their files only if root installs in /usr/local");
  return {};
} catch (const files::filesystem_error& problem) {
  const files::path& path = problem.path2().empty() ? problem.path1() : problem.path2();
  return fail_errno(problem.code().value(), "cannot change " + path.string());
}

}  // namespace

Command install_command() {
  return {"install",
          "Copy this program into place, with its systemd units, mount helpers, man pages and "
          "completions",
          {{Parameter::Kind::option, "--prefix",
            "Where to (default: /usr/local for root, else ~/.local)", "DIR"},
           flag("--remove", "Remove them again")},
          run};
}

}  // namespace ckptfs::cli
