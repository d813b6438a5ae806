#include "listings.h"

namespace ckptfs::cli {
namespace {

std::string summary(const Json& snapshot) {
  return fmt::format("snapshot {} ({}, {})", snapshot["name"].get<std::string>(),
                     counted(snapshot["files"], "file"), size_text(snapshot["bytes"]));
}

void print_list(const Json& result) {
  if (result["snapshots"].empty()) return tell("there are no snapshots");
  std::vector<Row> rows = {
      {"SNAPSHOT", "AGE", "FILES", "SIZE", "OF", "READ IT AT, FROM THE MOUNT"}};
  for (const Json& snapshot : result["snapshots"]) {
    const std::string path = snapshot["path"];
    rows.push_back({snapshot["name"], age_text(snapshot), snapshot["files"].dump(),
                    size_text(snapshot["bytes"]),
                    (path.empty() ? "." : path) + (snapshot["removed"] == true ? " (removed)" : ""),
                    snapshot["location"]});
  }
  print_table(rows, "lrrrll");
}

Status create(const Arguments& arguments) {
  const Json request = {{"command", "snapshot create"}, {"name", bytes_field(arguments["NAME"])}};
  print_result(arguments, TRY(ask_mount(arguments["DIR"], request, "taking the snapshot")),
               [](const Json& made) { print_table({{"made " + summary(made)}}, "l"); });
  return {};
}

Status list(const Arguments& arguments) {
  const Json request = {{"command", "snapshot list"}, {"may_be_removed", true}};
  print_result(arguments, TRY(ask_mount(arguments["DIR"], request, "listing")), print_list);
  return {};
}

Status remove(const Arguments& arguments) {
  const Json request = {{"command", "snapshot delete"},
                        {"name", bytes_field(arguments["NAME"])},
                        {"dry_run", arguments.has("--dry-run")},
                        {"may_be_removed", true}};
  print_result(
      arguments, TRY(ask_mount(arguments["DIR"], request, "deleting")), [](const Json& gone) {
        print_table({{(gone["dry_run"] == true ? "would delete " : "deleted ") + summary(gone)}},
                    "l");
      });
  return {};
}

}  // namespace

Command snapshot_command() {
  const Parameter path = positional("DIR", "A directory in a mount, or a single file");
  const Parameter name = positional("NAME", "The snapshot's name");
  return {.name = "snapshot",
          .summary = "Keep the present state of a directory or a file until it is deleted by name",
          .subcommands = {
              {"create", "Take a snapshot", {path, name, json_flag()}, create},
              {"list",
               "List the snapshots in and below a directory",
               {directory_parameter(), json_flag()},
               list},
              {"delete", "Delete a snapshot", {path, name, dry_run_flag(), json_flag()}, remove}}};
}

}  // namespace ckptfs::cli
