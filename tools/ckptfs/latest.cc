#include <filesystem>

#include "ckptfs/base/hash.h"
#include "ckptfs/base/units.h"
#include "listings.h"

namespace ckptfs::cli {
namespace {

Status run(const Arguments& arguments) {
  const Json result = TRY(ask_mount(arguments["DIR"], {{"command", "latest"}}, "searching"));
  std::filesystem::path path = arguments["DIR"];
  if (const std::string below = from_hex(result["path"].get<std::string>()); !below.empty())
    path /= below;
  if (arguments.has("--json")) {
    print_result(arguments, {{"path", as_utf8(path.string())}}, nullptr);
  } else {
    fmt::print("{}\n", path.string());  // Byte for byte, for $(...).
  }
  return {};
}

}  // namespace

Command latest_command() {
  return {"latest",
          "Print the path of the newest complete checkpoint",
          {directory_parameter(), json_flag()},
          run};
}

}  // namespace ckptfs::cli
