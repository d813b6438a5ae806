#include "ask.h"

namespace ckptfs::cli {
namespace {

Status run(const Arguments& arguments) {
  const bool remote = arguments.has("--remote");
  const Json result = TRY(ask_mount(arguments["PATH"], {{"command", "sync"}, {"remote", remote}},
                                    remote ? "uploading" : "syncing"));
  print_result(arguments, result, [](const Json&) {});
  const uint64_t left = result["unfinished_overwrites"];
  if (left == 0) return {};
  return fail(Errc::busy,
              "all is durable but {} still being overwritten: until closed, a crash keeps the old "
              "bytes",
              counted(left, "file"));
}

}  // namespace

Command sync_command() {
  return {"sync",
          "Wait until all that has been written so far is durable",
          {positional("PATH", "Anything in the mount"),
           flag("--remote", "Also until it is in the bucket"), json_flag()},
          run};
}

}  // namespace ckptfs::cli
