#include "ckptfs/fuse/client.h"
#include "listings.h"
#include "writable_store.h"

namespace ckptfs::cli {
namespace {

Result<Json> restore_in_mount(const Arguments& arguments, Json request) {
  if (arguments.has("--to")) TRY(fuse::add_target(request, arguments["DIR"], arguments["--to"]));
  return ask_mount(arguments["DIR"], request, "restoring");
}

Result<Json> restore_in_store(const Arguments& arguments, Json request) {
  if (arguments.has("--to")) request["target_path"] = bytes_field(arguments["--to"]);
  return change_store(arguments, request, "restoring");
}

// The path in a store comes before REF, and may be left out.
Result<Arguments> complete(const Arguments& given) {
  Arguments::Values values = given.values();
  if (!given.has(kPathInStore)) return fail(Errc::invalid, "REF is required");
  if (!given.has("REF")) {
    values["REF"] = values[kPathInStore];
    values.erase(kPathInStore);
  }
  return check_path_in_store(Arguments(std::move(values)));
}

Status run(const Arguments& arguments) {
  Json request = {{"command", "restore"},
                  {"from", bytes_field(arguments["REF"])},
                  {"dry_run", arguments.has("--dry-run")},
                  {"partial", arguments.has("--partial")},
                  {"may_be_removed", true}};
  if (arguments.has("--only")) request["only"] = bytes_field(arguments["--only"]);
  const Json result = TRY(names_a_store(arguments["DIR"]) ? restore_in_store(arguments, request)
                                                          : restore_in_mount(arguments, request));
  print_result(arguments, result, print_changes);
  if (result["partial"] == true)
    tell("files that had expired or been purged from that version are left as they are");
  if (result["change_count"] > 0) tell_how_to_undo(arguments, result);
  return {};
}

}  // namespace

Command restore_command() {
  using Kind = Parameter::Kind;
  Parameter reference = reference_parameter();
  reference.kind = Kind::optional_positional;  // See complete().
  return {.name = "restore",
          .summary = "Put a directory back as it was, in one step that can be undone",
          .parameters = in_mount_or_store(
              positional("DIR", "A directory in a mount, a file that has a snapshot"),
              {reference,
               {Kind::option, "--only", "Only this file or directory, relative to DIR", "PATH"},
               {Kind::option, "--to", "Make this new directory, and leave DIR alone", "NEWDIR"},
               partial_flag(),
               dry_run_flag(),
               cache_dir_option(),
               json_flag()}),
          .run = run,
          .complete = complete};
}

}  // namespace ckptfs::cli
