#include "listings.h"

namespace ckptfs::cli {
namespace {

Status run(const Arguments& arguments) {
  Json request = {
      {"command", "diff"}, {"from", bytes_field(arguments["REF"])}, {"may_be_removed", true}};
  if (arguments.has("LATER")) request["to"] = bytes_field(arguments["LATER"]);
  print_result(arguments, TRY(ask_mount(arguments["DIR"], request, "comparing")), print_changes);
  return {};
}

}  // namespace

Command diff_command() {
  return {"diff",
          "Show which files and tensors differ",
          {directory_parameter(),
           reference_parameter(),
           {Parameter::Kind::optional_positional, "LATER",
            "Another of those (default: the directory as it is)"},
           json_flag()},
          run};
}

}  // namespace ckptfs::cli
