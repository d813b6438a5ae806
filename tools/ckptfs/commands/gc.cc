#include "ask.h"
#include "bucket_options.h"

namespace ckptfs::cli {
namespace {

void print(const Json& result) {
  if (result["delta_saved_bytes"] > 0) {
    fmt::print("saved {} by new deltas\n", size_text(result["delta_saved_bytes"]));
  }
  fmt::print("{} {}, by removing {} and rewriting {}\n",
             result["dry_run"] == true ? "would free" : "freed", size_text(result["freed_bytes"]),
             counted(result["removed_packs"], "pack"), size_text(result["rewritten_bytes"]));
  if (const uint64_t kept = result.value("kept_bytes", 0UL); kept > 0)
    fmt::print("{} of unused packs are kept for now; see ckptfs du\n", size_text(kept));
  if (const uint64_t dropped = result.value("dropped_bytes", 0UL); dropped > 0)
    fmt::print("{} {} of packs that were being kept\n",
               result["dry_run"] == true ? "would remove" : "removed", size_text(dropped));
  if (result["deltas_lacked_space"] == true) fmt::print("some deltas wait for free space\n");
}

Status run(const Arguments& arguments) {
  if (is_url(arguments["PATH"]))
    return fail(Errc::invalid, "gc needs the mount that writes to the bucket");
  const Json request = {{"command", "gc"},
                        {"dry_run", arguments.has("--dry-run")},
                        {"drop_kept", arguments.has("--drop-kept")}};
  print_result(arguments,
               TRY(ask_mount_or_store(arguments["PATH"], arguments, request, "collecting")), print);
  return {};
}

}  // namespace

Command gc_command() {
  return {
      "gc",
      "Finish all deltas, freeing and repacking now",
      {positional("PATH", "Anything in a mount, or a store that is not mounted"),
       flag("--drop-kept", "Also remove the packs that are set aside, or kept after being freed"),
       flag("--dry-run", "Only say what it would free, deltas aside"), json_flag()},
      run};
}

}  // namespace ckptfs::cli
