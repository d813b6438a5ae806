#include "ask.h"
#include "ckptfs/fuse/client.h"

namespace ckptfs::cli {
namespace {

Status run(const Arguments& arguments) {
  Json request = {{"command", "clone"}};
  TRY(fuse::add_target(request, arguments["SOURCE"], arguments["TARGET"]));
  print_result(
      arguments, TRY(ask_mount(arguments["SOURCE"], request, "cloning")), [](const Json& made) {
        fmt::print("cloned {} ({})\n", counted(made["files"], "file"), size_text(made["bytes"]));
      });
  return {};
}

}  // namespace

Command clone_command() {
  return {"clone",
          "Make a writable copy that moves no data",
          {positional("SOURCE", "A file or directory, live or under .ckptfs"),
           positional("TARGET", "A new name in the same mount"), json_flag()},
          run};
}

}  // namespace ckptfs::cli
