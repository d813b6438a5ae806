#include "ckptfs/service/doctor.h"

#include "ask.h"
#include "bucket_options.h"
#include "ckptfs/fuse/mounts.h"
#include "mount_settings.h"

namespace ckptfs::cli {
namespace {

using service::Finding;

void print(const Json& result) {
  std::vector<Row> rows;
  for (const Json& check : result["checks"]) {
    rows.push_back({check["verdict"], check["name"], check["detail"]});
    if (!check["fix"].is_null())
      rows.push_back({"", "", "fix: " + check["fix"].get<std::string>()});
  }
  print_table(rows, "lll");
}

Status run(const Arguments& arguments) {
  constexpr std::array kVerdicts = {"ok", "warning", "failure"};
  const std::string path = arguments.has("PATH") ? fuse::resolve_path(arguments["PATH"]) : "";
  Json checks = Json::array();
  uint64_t failures = 0;
  for (const Finding& finding : service::examine(path, TRY(bucket_options_of(arguments)))) {
    failures += finding.verdict == Finding::Verdict::failure ? 1 : 0;
    checks.push_back({{"name", finding.check},
                      {"verdict", kVerdicts.at(static_cast<size_t>(finding.verdict))},
                      {"detail", as_utf8(finding.detail)},
                      {"fix", finding.fix.empty() ? Json() : Json(as_utf8(finding.fix))}});
  }
  print_result(arguments, {{"ok", failures == 0}, {"checks", checks}}, print);
  if (path.empty() && !arguments.has("--json"))
    tell("name a store or a mount to check its disk, bucket and database too");
  return failures == 0 ? Status() : fail(Errc::io, "{} failed", counted(failures, "check"));
}

}  // namespace

Command doctor_command() {
  Parameter path = store_folder("A mount, a store, or the folder that is to be one");
  path.name = "PATH";
  path.kind = Parameter::Kind::optional_positional;
  return {.name = "doctor",
          .summary = "Check this machine and a store's disk and servers, and say how to fix each",
          .parameters = {path, key_file_option(), instance_credentials_flag(),
                         config_option("A mount's config file, in place of PATH"), json_flag()},
          .run = run,
          .complete = complete_path};
}

}  // namespace ckptfs::cli
