#include "listings.h"

namespace ckptfs::cli {
namespace {

void print(const Json& result) {
  std::vector<Row> rows;
  for (const Json& version : result["dropped"]) {
    const std::string path = version["path"];
    rows.push_back({version["name"], age_text(version), size_text(version["bytes"]),
                    path.empty() ? "." : path});
  }
  if (!rows.empty()) rows.insert(rows.begin(), {"VERSION", "AGE", "SIZE", "OF"});
  print_table(rows, "rrrl");
  fmt::print("{} {}\n", result["dry_run"] == true ? "would drop" : "dropped",
             counted(result["dropped_count"], "version"));
  if (const uint64_t removals = result["dropped_removal_count"]; removals > 0)
    fmt::print("and {} of removed or superseded files\n", counted(removals, "record"));
}

Status run(const Arguments& arguments) {
  const Json request = {{"command", "prune"},
                        {"all", arguments.has("--all")},
                        {"dry_run", arguments.has("--dry-run")}};
  print_result(arguments, TRY(ask_mount(arguments["DIR"], request, "pruning")), print);
  return {};
}

}  // namespace

Command prune_command() {
  return {"prune",
          "Apply retention now, in and below a directory",
          {directory_parameter(), flag("--all", "Drop every version and all trash; snapshots stay"),
           dry_run_flag(), json_flag()},
          run};
}

}  // namespace ckptfs::cli
