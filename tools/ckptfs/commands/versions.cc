#include "listings.h"

namespace ckptfs::cli {
namespace {

void print(const Json& result) {
  if (result["versions"].empty()) return tell("there are no versions yet");
  std::vector<Row> rows = {{"VERSION", "AGE", "FILES", "SIZE", "CUT", "NEWEST CHECKPOINT"}};
  for (const Json& version : result["versions"]) {
    rows.push_back(
        {version["name"], age_text(version), version["files"].dump(), size_text(version["bytes"]),
         version["reason"].get<std::string>() + (version["partial"] == true ? ", partial" : ""),
         version["checkpoint"].is_null() ? "" : version["checkpoint"]});
  }
  print_table(rows, "rrrrll");
}

Status run(const Arguments& arguments) {
  print_result(arguments, TRY(ask_about_directory(arguments, {{"command", "versions"}}, "listing")),
               print);
  return {};
}

}  // namespace

Command versions_command() {
  return {.name = "versions",
          .summary = "List a directory's versions",
          .parameters = in_mount_or_store(directory_parameter(), {json_flag()}),
          .run = run,
          .complete = check_path_in_store};
}

}  // namespace ckptfs::cli
