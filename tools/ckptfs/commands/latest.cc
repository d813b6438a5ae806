#include <unistd.h>

#include <filesystem>

#include "bucket_options.h"
#include "ckptfs/base/hash.h"
#include "ckptfs/base/units.h"
#include "listings.h"

namespace ckptfs::cli {
namespace {

// Distinct codes, so that a job's script can tell a new run from one it must not start afresh.
constexpr int kNoCheckpoint = 3;
constexpr int kNoneComplete = 4;

Result<int> run(const Arguments& arguments) {
  Json request = {{"command", "latest"}, {"finite", arguments.has("--finite")}};
  if (arguments.has("--pattern")) request["pattern"] = bytes_field(arguments["--pattern"]);
  const Json result = TRY(ask_about_directory(arguments, request, "searching"));
  const Json& passed_over = result["passed_over"];
  bool has_diverged = false;
  for (const Json& one : passed_over) {
    const bool is_complete = one["state"] == "complete";
    has_diverged = has_diverged || is_complete;
    tell(fmt::format(
        "passing over {}{}", one["path"].get<std::string>(),
        is_complete ? ": " + one["reason"].get<std::string>() : ", which is " + state_text(one)));
  }
  if (result["path"].is_null()) {
    const char* const none = arguments.has("--pattern")
                                 ? "no checkpoint in or below that directory matches the pattern"
                                 : "there is no checkpoint in or below that directory";
    tell(passed_over.empty() ? none
         : has_diverged      ? "no complete checkpoint there has finite weights"
                             : "no checkpoint there is complete; see ckptfs heal --dry-run");
    return passed_over.empty() ? kNoCheckpoint : kNoneComplete;
  }
  std::filesystem::path path = arguments["DIR"];
  // What export takes after the same store.
  if (names_a_store(path)) path = arguments.has(kPathInStore) ? arguments[kPathInStore] : "";
  if (const std::string below = from_hex(result["path"].get<std::string>()); !below.empty())
    path /= below;
  if (path.empty()) path = ".";
  tell_if_unread({{"path", as_utf8(path.string())}, {"unread", result.value("unread", Json())}});
  if (arguments.has("--json")) {
    print_result(arguments, {{"path", as_utf8(path.string())}, {"passed_over", passed_over}},
                 nullptr);
  } else {
    // Byte for byte, for $(...), but a terminal would obey what a name holds.
    fmt::print("{}\n", ::isatty(STDOUT_FILENO) != 0 ? printable(path.string()) : path.string());
  }
  return 0;
}

}  // namespace

Command latest_command() {
  return {.name = "latest",
          .summary = "Print the path of the newest complete checkpoint",
          .parameters = in_mount_or_store(
              directory_parameter(),
              {{Parameter::Kind::option, "--pattern",
                "Only those whose name, or path from DIR, matches", "GLOB"},
               flag("--finite", "Pass over those whose weights hold a NaN or an infinity"),
               json_flag()}),
          .complete = check_path_in_store,
          .run_for_exit_code = run};
}

}  // namespace ckptfs::cli
