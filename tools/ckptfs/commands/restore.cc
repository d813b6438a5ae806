#include "ckptfs/fuse/client.h"
#include "listings.h"

namespace ckptfs::cli {
namespace {

Status run(const Arguments& arguments) {
  Json request = {{"command", "restore"},
                  {"from", bytes_field(arguments["REF"])},
                  {"dry_run", arguments.has("--dry-run")},
                  {"partial", arguments.has("--partial")},
                  {"may_be_removed", true}};
  if (arguments.has("--only")) request["only"] = bytes_field(arguments["--only"]);
  if (arguments.has("--to")) TRY(fuse::add_target(request, arguments["DIR"], arguments["--to"]));
  const Json result = TRY(ask_mount(arguments["DIR"], request, "restoring"));
  print_result(arguments, result, print_changes);
  if (result["partial"] == true)
    tell("files that had expired or been purged from that version are left as they are");
  if (result["change_count"] > 0) tell_how_to_undo(arguments["DIR"], result);
  return {};
}

}  // namespace

Command restore_command() {
  using Kind = Parameter::Kind;
  return {"restore",
          "Put a directory back as it was, in one step that can be undone",
          {positional("DIR", "A directory in a mount, or a file that has a snapshot"),
           reference_parameter(),
           {Kind::option, "--only", "Only this file or directory, relative to DIR", "PATH"},
           {Kind::option, "--to", "Make this new directory, and leave DIR alone", "NEWDIR"},
           partial_flag(),
           dry_run_flag(),
           json_flag()},
          run};
}

}  // namespace ckptfs::cli
