#include <fmt/ranges.h>

#include <filesystem>

#include "bucket_options.h"
#include "ckptfs/base/text.h"
#include "ckptfs/fuse/mounts.h"
#include "listings.h"
#include "writable_store.h"

namespace ckptfs::cli {
namespace {

namespace stdfs = std::filesystem;

// From DIR. It may be given that way, or as any path that leads there.
std::string kept_path(const Arguments& arguments, const std::string& given) {
  const std::string& directory = arguments["DIR"];
  const stdfs::path below = arguments.has(kPathInStore) ? arguments[kPathInStore] : "";
  const std::string run = fuse::resolve_path(stdfs::path(directory) / below.relative_path());
  for (const stdfs::path& base : {stdfs::path("."), stdfs::path(run), stdfs::path(directory)}) {
    const std::string whole = fuse::resolve_path(base / given);
    std::error_code absent;
    const bool is_there =
        stdfs::exists(whole, absent) || (names_a_store(directory) && base == directory);
    if (is_there && is_within(whole, run)) return stdfs::path(whole).lexically_relative(run);
  }
  return stdfs::path(fuse::resolve_path(stdfs::path(run) / given)).lexically_relative(run);
}

void print(const Json& result) {
  const bool is_dry = result["dry_run"];
  std::vector<Row> rows;
  for (const Json& one : result["removed"]) {
    const std::vector<std::string> paths = one["paths"];
    const std::string what = paths.size() == 1 && one["paths"][0] == one["path"]
                                 ? ""
                                 : fmt::format(" in {}", fmt::join(paths, ", "));
    rows.push_back(
        {is_dry ? "would remove" : "removed", one["path"], size_text(one["bytes"]) + what});
  }
  for (const Json& one : result["kept"])
    rows.push_back({is_dry ? "would keep" : "kept", one["path"], one["reason"]});
  print_table(rows, "lll");
  if (result["removed"].empty()) return tell("there is nothing to thin");
  const uint64_t seconds = result["freed_in_seconds"];
  fmt::print("that {} about {} of the store, {}\n", is_dry ? "would free" : "frees",
             size_text(result["freed_bytes"]),
             seconds == 0
                 ? "at once, since that directory keeps no trash"
                 : fmt::format("when it leaves the trash in {}, or sooner if the disk runs low",
                               format_duration(seconds)));
}

Status run(const Arguments& arguments) {
  Json request = {{"command", "thin"},
                  {"dry_run", arguments.has("--dry-run")},
                  {"weights_only", arguments.has("--weights-only")},
                  {"keep", Json::array()}};
  if (arguments.has("--keep-last")) request["keep_last"] = std::stoull(arguments["--keep-last"]);
  if (arguments.has("--keep-every")) request["keep_every"] = std::stoull(arguments["--keep-every"]);
  for (const std::string& path : arguments.all("--keep"))
    request["keep"].push_back(bytes_field(kept_path(arguments, path)));
  const Json result =
      TRY(names_a_store(arguments["DIR"]) ? change_store(arguments, request, "thinning")
                                          : ask_mount(arguments["DIR"], request, "thinning"));
  print_result(arguments, result, print);
  tell_if_dry_run(result);
  if (result["dry_run"] != true && !result["removed"].empty() && result["freed_in_seconds"] > 0)
    tell("ckptfs undelete brings any of it back, and ckptfs purge frees it now");
  return {};
}

Status validate_step(const std::string& text) {
  TRY(validate_count(text));
  return std::stoull(text) > 0 ? Status() : fail(Errc::invalid, "it must be at least 1");
}

}  // namespace

Command thin_command() {
  using Kind = Parameter::Kind;
  return {.name = "thin",
          .summary = "Move a run's older checkpoints, or their optimizers' files, to the trash",
          .parameters = in_mount_or_store(
              positional("DIR", "A run's directory in a mount"),
              {{Kind::option, "--keep-last", "Keep the newest N complete ones (default: 1)", "N",
                validate_count},
               {Kind::option, "--keep-every", "Keep those whose step is a multiple of N", "N",
                validate_step},
               {Kind::repeated_option, "--keep", "Keep this checkpoint; repeatable", "PATH"},
               flag("--weights-only", "Remove only the others' optimizers, and keep their weights"),
               dry_run_flag(),
               cache_dir_option(),
               json_flag()}),
          .run = run,
          .complete = check_path_in_store};
}

}  // namespace ckptfs::cli
