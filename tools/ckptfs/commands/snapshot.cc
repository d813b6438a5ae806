#include "bucket_options.h"
#include "listings.h"
#include "writable_store.h"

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

Result<Json> change(const Arguments& arguments, const Json& request, std::string label) {
  return names_a_store(arguments["DIR"]) ? change_store(arguments, request, std::move(label))
                                         : ask_mount(arguments["DIR"], request, std::move(label));
}

Status create(const Arguments& arguments) {
  const Json request = {{"command", "snapshot create"}, {"name", bytes_field(arguments["NAME"])}};
  print_result(arguments, TRY(change(arguments, request, "taking the snapshot")),
               [](const Json& made) { print_table({{"made " + summary(made)}}, "l"); });
  return {};
}

Status list(const Arguments& arguments) {
  const Json request = {{"command", "snapshot list"}, {"may_be_removed", true}};
  print_result(arguments, TRY(ask_about_directory(arguments, request, "listing")), print_list);
  return {};
}

Status remove(const Arguments& arguments) {
  const Json request = {{"command", "snapshot delete"},
                        {"name", bytes_field(arguments["NAME"])},
                        {"dry_run", arguments.has("--dry-run")},
                        {"may_be_removed", true}};
  print_result(arguments, TRY(change(arguments, request, "deleting")), [](const Json& gone) {
    print_table({{(gone["dry_run"] == true ? "would delete " : "deleted ") + summary(gone)}}, "l");
  });
  return {};
}

}  // namespace

Command snapshot_command() {
  const Parameter path =
      positional("DIR", "A directory or a single file, in a mount or as STORE/PATH or URL/PATH");
  const Parameter name = positional("NAME", "The snapshot's name");
  const auto subcommand = [](std::string word, std::string summary,
                             std::vector<Parameter> parameters, Status (*run)(const Arguments&)) {
    parameters.insert(parameters.end(),
                      {key_file_option(), instance_credentials_flag(), json_flag()});
    return Command{.name = std::move(word),
                   .summary = std::move(summary),
                   .parameters = std::move(parameters),
                   .run = run,
                   .complete = check_path_in_store};
  };
  return {.name = "snapshot",
          .summary = "Keep the present state of a directory or a file until it is deleted by name",
          .subcommands = {
              subcommand("create", "Take a snapshot", {path, name, cache_dir_option()}, create),
              subcommand("list", "List the snapshots in and below a directory", {path}, list),
              subcommand("delete", "Delete a snapshot",
                         {path, name, dry_run_flag(), cache_dir_option()}, remove)}};
}

}  // namespace ckptfs::cli
