#include "follower_folder.h"

#include <pwd.h>
#include <unistd.h>

#include <filesystem>

#include "bucket_options.h"
#include "ckptfs/base/hash.h"
#include "ckptfs/fuse/mounts.h"
#include "ckptfs/remote/replica.h"
#include "ckptfs/volume/folder.h"

namespace ckptfs::cli {
namespace {

namespace stdfs = std::filesystem;

// A folder that has changed since may be that of a mount that is starting, or has just ended.
constexpr std::chrono::minutes kLeftoverAge{10};

Result<stdfs::path> users_cache() {
  if (const char* cache = std::getenv("XDG_CACHE_HOME"); cache != nullptr && cache[0] == '/')
    return stdfs::path(cache);
  if (const char* home = std::getenv("HOME"); home != nullptr && home[0] == '/')
    return stdfs::path(home) / ".cache";
  if (const passwd* user = ::getpwuid(::geteuid())) return stdfs::path(user->pw_dir) / ".cache";
  return fail(Errc::invalid, "this user has no home for a cache; pass --cache-dir");
}

void remove_leftovers(const stdfs::path& parent) {
  for (const std::string& name : system_disk().list(parent).value_or(std::vector<std::string>())) {
    const stdfs::path folder = parent / name;
    std::error_code ignored;
    const auto age = stdfs::file_time_type::clock::now() - stdfs::last_write_time(folder, ignored);
    if (stdfs::exists(folder / "format.json.new", ignored) && age > kLeftoverAge &&
        !volume::Folder::is_open(folder))
      stdfs::remove_all(folder, ignored);
  }
}

}  // namespace

Result<std::string> cache_folder(const Arguments& arguments, const char* name) {
  const stdfs::path cache =
      arguments.has("--cache-dir") ? stdfs::path(arguments["--cache-dir"]) : TRY(users_cache());
  return fuse::resolve_path(cache / "ckptfs" / name);
}

Result<Arguments> as_follower(const Arguments& arguments) {
  remote::Options bucket = TRY(bucket_options_of(arguments));
  bucket.url = arguments["STORE"];
  const remote::Found store = TRY(remote::find_store(system_disk(), bucket));
  if (!store.path.empty()) {
    return fail(Errc::invalid, "{} is a path in the store {}; mount that", bucket.url, store.url);
  }
  // A home, and so a cache, may be shared by many machines.
  const stdfs::path parent =
      stdfs::path(TRY(cache_folder(arguments, "followers"))) / volume::host_name();
  remove_leftovers(parent);
  const uint64_t number = fast_hash(bytes_of(store.url + " " + arguments["MOUNTPOINT"]));

  Arguments::Values values = arguments.values();
  values[kFollowedUrl] = {store.url};
  values["STORE"] = {parent / fmt::format("{:016x}", number)};
  values["--options"].emplace_back("ro");
  values.erase("--no-create");
  return Arguments(std::move(values));
}

}  // namespace ckptfs::cli
