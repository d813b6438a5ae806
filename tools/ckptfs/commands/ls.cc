#include "listings.h"

namespace ckptfs::cli {
namespace {

void print(const Json& result) {
  if (result["checkpoints"].empty())
    return tell("there is no checkpoint in or below that directory");
  std::vector<Row> rows = {{"CHECKPOINT", "STEP", "AGE", "FILES", "SIZE", "STATE"}};
  const bool has_bucket = result["checkpoints"][0].value("uploaded", Json()).is_boolean();
  if (has_bucket) rows.back().insert(rows.back().end() - 1, "UPLOADED");
  for (const Json& one : result["checkpoints"]) {
    rows.push_back({one["path"], one["step"].is_null() ? "" : one["step"].dump(), age_text(one),
                    one["files"].dump(), size_text(one["bytes"]), state_text(one)});
    if (has_bucket)
      rows.back().insert(rows.back().end() - 1, one["uploaded"] == true ? "yes" : "no");
  }
  print_table(rows, has_bucket ? "lrrrrll" : "lrrrrl");
  const uint64_t more = result["checkpoint_count"].get<uint64_t>() - result["checkpoints"].size();
  if (more > 0) tell(fmt::format("there are {} more; name a deeper directory", more));
}

Status run(const Arguments& arguments) {
  print_result(arguments, TRY(ask_about_directory(arguments, {{"command", "ls"}}, "listing")),
               print);
  return {};
}

}  // namespace

Command ls_command() {
  return {.name = "ls",
          .summary = "List the checkpoints in and below a directory, with their states",
          .parameters = in_mount_or_store(directory_parameter(), {json_flag()}),
          .run = run,
          .complete = check_path_in_store};
}

}  // namespace ckptfs::cli
