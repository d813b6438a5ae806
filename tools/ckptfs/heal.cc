#include "listings.h"

namespace ckptfs::cli {
namespace {

void print(const Json& result) {
  if (result["actions"].empty()) return tell("there is nothing to heal");
  std::vector<Row> rows;
  for (const Json& action : result["actions"])
    rows.push_back({action["action"], action["path"], action["reason"]});
  print_table(rows, "lll");
}

Status run(const Arguments& arguments) {
  const Json request = {{"command", "heal"}, {"dry_run", arguments.has("--dry-run")}};
  const Json result = TRY(ask_mount(arguments["DIR"], request, "healing"));
  print_result(arguments, result, print);
  tell_how_to_undo(arguments["DIR"], result);
  return {};
}

}  // namespace

Command heal_command() {
  return {"heal",
          "Undo the unfinished saves in and below a directory",
          {directory_parameter(), dry_run_flag(), json_flag()},
          run};
}

}  // namespace ckptfs::cli
