#include <filesystem>

#include "ckptfs/base/units.h"
#include "exporter.h"
#include "handlers.h"

namespace ckptfs::admin {
namespace {

// Empty for the root.
std::string last_name_of(const std::string& path) {
  const std::filesystem::path normal = (std::filesystem::path("/") / path / "").lexically_normal();
  return normal.parent_path().filename();
}

}  // namespace

Result<Json> run_export(const Context& context, const Json& request) {
  const std::string path = bytes_field(request, "path");
  Exported exported;
  const std::unique_ptr<ExportTarget> target =
      flag(request, "tar")
          ? TRY(tar_target(STDOUT_FILENO, last_name_of(path), exported, context.progress))
          : folder_target(bytes_field(request, "target"), exported, context.progress);
  TRY(export_tree(context.volume, path, *target, exported, context.progress));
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
              {"conflicts", json_of(exported.conflicts)}};
}

}  // namespace ckptfs::admin
