#include <filesystem>

#include "ckptfs/base/units.h"
#include "exporter.h"
#include "handlers.h"
#include "paths.h"

namespace ckptfs::admin {
namespace {

// Empty for the root.
std::string last_name_of(const std::string& path) {
  const std::filesystem::path normal = (std::filesystem::path("/") / path / "").lexically_normal();
  return normal.parent_path().filename();
}

// As with cp, a file goes into a target that is a directory, or was written with a last slash.
Result<std::string> target_for(const Json& request, const fs::Attributes& source) {
  const std::filesystem::path target = bytes_field(request, "target");
  std::error_code problem;
  if (S_ISDIR(source.mode) || !(is_directory(target, problem) || flag(request, "into")))
    return target.string();
  create_directory(target, problem);
  if (problem) return fail_errno(problem.value(), "cannot write " + printable(target.string()));
  return (target / last_name_of(bytes_field(request, "path"))).string();
}

}  // namespace

Result<Json> run_export(const Context& context, const Json& request) {
  const std::string path = bytes_field(request, "path");
  const fs::Attributes source = TRY(resolve(context.volume.filesystem(), path)).attributes;
  Exported exported;
  const std::unique_ptr<ExportTarget> target =
      flag(request, "tar")
          ? TRY(tar_target(STDOUT_FILENO, last_name_of(path), exported, context.progress))
          : folder_target(TRY(target_for(request, source)), exported, context.progress);
  TRY(export_tree(context.volume, source, *target, exported, context.progress));
  const auto json_of = [&](const std::vector<Exported::Problem>& problems) {
    Json list = Json::array();
    for (const auto& [below, cause] : problems)
      list.push_back({{"path", as_utf8(below.empty() ? path : below)}, {"cause", as_utf8(cause)}});
    return list;
  };
  return Json{{"files", exported.files},
              {"bytes", exported.bytes},
              {"skipped_files", exported.skipped_files},
              {"skipped_bytes", exported.skipped_bytes},
              {"damaged", json_of(exported.damaged)},
              {"interrupted", json_of(exported.interrupted)},
              {"conflicts", json_of(exported.conflicts)},
              {"withheld", json_of(exported.withheld)},
              {"incomplete", json_of(exported.incomplete)}};
}

}  // namespace ckptfs::admin
