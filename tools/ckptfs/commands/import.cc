#include "ckptfs/mirror/import.h"

#include <filesystem>

#include "ask.h"
#include "bucket_options.h"
#include "ckptfs/admin/closed_store.h"
#include "ckptfs/base/text.h"
#include "ckptfs/fuse/mounts.h"
#include "listings.h"
#include "writable_store.h"

namespace ckptfs::cli {
namespace {

using mirror::Imported;

struct ProblemKind {
  const char* field;
  const char* label;
  std::vector<Imported::Problem> Imported::* list;
};

constexpr std::array kProblemKinds = {
    ProblemKind{"conflicts", "differs", &Imported::conflicts},
    ProblemKind{"unreadable", "unreadable", &Imported::unreadable},
    ProblemKind{"withheld", "withheld", &Imported::withheld}};

// From the store's root, with no "." or "..".
Result<std::string> path_in_store(const std::string& given) {
  std::string path = std::filesystem::path(given).relative_path().lexically_normal();
  if (path.ends_with('/')) path.pop_back();
  if (path == ".") path.clear();
  for (const std::filesystem::path& name : std::filesystem::path(path)) {
    if (name == ".." || name == fs::kReservedName)
      return fail(Errc::invalid, "{} is not a path that a store's files can have", given);
  }
  return path;
}

Json json_of(const Imported& imported) {
  Json result = {{"files", imported.files},
                 {"bytes", imported.bytes},
                 {"skipped_files", imported.skipped_files},
                 {"skipped_bytes", imported.skipped_bytes}};
  for (const ProblemKind& kind : kProblemKinds) {
    result[kind.field] = Json::array();
    for (const auto& [path, cause] : imported.*kind.list)
      result[kind.field].push_back(
          {{"path", path.empty() ? "." : as_utf8(path)}, {"cause", as_utf8(cause)}});
  }
  return result;
}

void print(const Json& result) {
  std::vector<Row> rows;
  for (const ProblemKind& kind : kProblemKinds) {
    for (const Json& file : result[kind.field])
      rows.push_back({kind.label, file["path"], file["cause"]});
  }
  print_table(rows, "lll");
  print_copied(result, "imported", "store");
}

Status run(const Arguments& arguments) {
  const std::string source = fuse::resolve_path(arguments["SOURCE"]);
  std::string path = TRY(path_in_store(arguments["PATH"]));
  if (::access(source.c_str(), R_OK) != 0) return fail_errno(errno, "cannot read " + source);
  // As with cp, a file goes into a path that ends in a slash.
  if (std::error_code ignored; !std::filesystem::is_directory(source, ignored) &&
                               (path.empty() || arguments["PATH"].ends_with('/')))
    path = std::filesystem::path(path) / std::filesystem::path(arguments["SOURCE"]).filename();
  if (volume::Folder::features_of(system_disk(), source))
    return fail(Errc::invalid, "{} is a store; the order is ckptfs import STORE SOURCE PATH",
                source);
  const std::string store = TRY(have_store(arguments));
  if (const std::optional<fuse::Mount> mount = fuse::mount_of(store);
      mount && !fuse::daemon_has_died(*mount))
    return fail(Errc::busy, "the store is mounted; copy into {} with cp -a", mount->mountpoint);
  TRY(check_not_in_a_mount(store));
  if (is_within(store, source) || is_within(source, store))
    return fail(Errc::invalid, "the store {} and {} must not lie one inside the other", store,
                source);

  Arguments::Values values = arguments.values();
  values["STORE"] = {store};
  values["MOUNTPOINT"] = {source};
  auto volume = TRY(open_as_writer(Arguments(std::move(values)), "open for import"));
  Imported imported;
  Progress progress;
  TRY(with_progress_bar("importing", progress, [&]() -> Status {
    imported = TRY(mirror::import_tree(*volume, source, path, progress));
    return volume->live().sync();
  }));
  {
    // No mount may come soon to do this in the background.
    ProgressBar bar("making deltas");
    TRY(admin::ask_volume(*volume, "", {{"command", "gc"}},
                          std::bind_front(&ProgressBar::show, &bar)));
  }
  TRY(upload_and_close(std::move(volume)));
  print_result(arguments, json_of(imported), print);
  const size_t left =
      imported.conflicts.size() + imported.unreadable.size() + imported.withheld.size();
  if (left == 0) return {};
  return fail(Errc::exists, "{} could not be imported; nothing in the store was replaced",
              counted(left, "item"));
}

}  // namespace

Command import_command() {
  return {"import",
          "Copy a folder into a store, with no mount and no FUSE",
          {writable_store_parameter(),
           positional("SOURCE", "A directory or a file, which stays as it is"),
           positional("PATH", "What it becomes in the store, and gets what it lacks: run, or /"),
           cache_dir_option(), take_over_flag(), key_file_option(), instance_credentials_flag(),
           json_flag()},
          run};
}

}  // namespace ckptfs::cli
