#include "ask.h"
#include "ckptfs/fuse/client.h"
#include "listings.h"
#include "output.h"

namespace ckptfs::cli {
namespace {

void print(const Json& result) {
  fmt::print("{} back {} ({}), removed {}\n", result["dry_run"] == true ? "would bring" : "brought",
             counted(result["files"], "file"), size_text(result["bytes"]), age_text(result));
  if (result["partial"] == true) tell("some of its files had been purged");
  if (result["left_count"] > 0)
    tell(counted(result["left_count"], "other removal") +
         " from there can be had too; see ckptfs trash");
}

Status run(const Arguments& arguments) {
  Json request = {{"command", "undelete"},
                  {"partial", arguments.has("--partial")},
                  {"dry_run", arguments.has("--dry-run")},
                  {"may_be_removed", true},
                  {"names_a_link_itself", true}};
  if (arguments.has("--to")) TRY(fuse::add_target(request, arguments["PATH"], arguments["--to"]));
  print_result(arguments, TRY(ask_mount(arguments["PATH"], request, "bringing back")), print);
  return {};
}

}  // namespace

Command undelete_command() {
  return {"undelete",
          "Bring back what was last removed at a path",
          {positional("PATH", "A removed file or directory, or a directory that was emptied"),
           {Parameter::Kind::option, "--to", "Give it this new name", "NEW"},
           partial_flag(),
           dry_run_flag(),
           json_flag()},
          run};
}

}  // namespace ckptfs::cli
