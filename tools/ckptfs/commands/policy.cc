#include "ckptfs/base/units.h"
#include "listings.h"

namespace ckptfs::cli {
namespace {

void print(const Json& policy) {
  const auto row = [&](const char* label, const char* field, std::string value) -> Row {
    return {label, std::move(value), policy["set_here"].contains(field) ? "set here" : "inherited"};
  };
  print_table(
      {row("keep-last", "keep_last", policy["keep_last"].dump()),
       row("keep-within", "keep_within_seconds", format_duration(policy["keep_within_seconds"])),
       row("max-age", "max_age_seconds", format_duration(policy["max_age_seconds"])),
       row("auto-heal", "auto_heal", policy["auto_heal"] == true ? "on" : "off")},
      "lll");
  if (policy["keeps_nothing"] == true)
    tell("it keeps no versions, and is left out of its ancestors'");
  tell_if_dry_run(policy);
}

Status run(const Arguments& arguments) {
  Json request = {{"command", "policy"},
                  {"inherit", arguments.has("--inherit")},
                  {"dry_run", arguments.has("--dry-run")}};
  if (arguments.has("--keep-last")) request["keep_last"] = std::stoull(arguments["--keep-last"]);
  if (arguments.has("--keep-within"))
    request["keep_within_seconds"] = TRY(parse_duration(arguments["--keep-within"]));
  if (arguments.has("--max-age"))
    request["max_age_seconds"] = TRY(parse_duration(arguments["--max-age"]));
  if (arguments.has("--auto-heal")) request["auto_heal"] = arguments["--auto-heal"] == "on";
  print_result(arguments, TRY(ask_mount(arguments["DIR"], request, "asking")), print);
  return {};
}

}  // namespace

Command policy_command() {
  using Kind = Parameter::Kind;
  return {"policy",
          "Show or set which versions a directory, and all below it, keeps",
          {directory_parameter(),
           {Kind::option, "--keep-last", "Keep this many of the newest", "N", validate_count},
           {Kind::option, "--keep-within", "Also keep up to 100 that are this young", "DURATION",
            validate_duration},
           {Kind::option, "--max-age", "Keep none that is older", "DURATION", validate_duration},
           {Kind::option, "--auto-heal", "Undo a failed save once its writers are gone", "on|off",
            validate_switch},
           flag("--inherit", "First drop all that this directory has set"),
           dry_run_flag(),
           json_flag()},
          run};
}

}  // namespace ckptfs::cli
