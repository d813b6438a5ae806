#include "ask.h"
#include "listings.h"
#include "output.h"

namespace ckptfs::cli {
namespace {

void print(const Json& result) {
  const bool dry_run = result["dry_run"] == true;
  fmt::print("{} it out of {} and {}, which {} {}\n", dry_run ? "would take" : "took",
             counted(result["versions"], "version"), counted(result["removals"], "removal"),
             dry_run ? "would free" : "frees", size_text(result["freed_bytes"]));
  std::vector<Row> rows;
  for (const Json& snapshot : result["snapshots"]) {
    rows.push_back(
        {"still in the snapshot", snapshot["name"], "of /" + snapshot["path"].get<std::string>()});
  }
  print_table(rows, "lll");
  if (result["live"] == true) tell("what is there now stays, and later versions will have it");
  if (result["left_other_users_files"] == true) tell("other users' files stay in history");
}

Status run(const Arguments& arguments) {
  const Json request = {{"command", "purge"},
                        {"dry_run", arguments.has("--dry-run")},
                        {"may_be_removed", true},
                        {"names_a_link_itself", true}};
  print_result(arguments, TRY(ask_mount(arguments["PATH"], request, "purging")), print);
  return {};
}

}  // namespace

Command purge_command() {
  return {"purge",
          "Take a path out of all versions and the trash, for good",
          {positional("PATH", "A file or directory in a mount, live or removed"), dry_run_flag(),
           json_flag()},
          run};
}

}  // namespace ckptfs::cli
