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
       row("keep-every", "keep_every",
           policy["keep_every"] == 0 ? "never" : policy["keep_every"].dump()),
       row("auto-heal", "auto_heal", policy["auto_heal"] == true ? "on" : "off")},
      "lll");
  if (policy["keeps_nothing"] == true)
    tell("it keeps no versions, and is left out of its ancestors'");
  if (policy["counts_saves"] == false && policy["keeps_nothing"] == false)
    tell("superseded saves are kept within a budget; set keep-last or keep-within to keep more");
  if (policy["contradiction"].is_string()) tell(policy["contradiction"].get<std::string>());
  if (const uint64_t count = policy["dropped_count"]; count > 0)
    tell(fmt::format("this drops {} of the versions and removed files within a minute", count));
  tell_if_dry_run(policy);
}

// Zero for "never" and "off".
Result<uint64_t> parse_keep_every(const std::string& text) {
  if (parse_duration(text) == kNoLimit || parse_switch(text) == false) return 0;
  TRY(validate_count(text));
  return std::stoull(text);
}

Status validate_keep_every(const std::string& text) {
  TRY(parse_keep_every(text));
  return {};
}

Status run(const Arguments& arguments) {
  Json request = {{"command", "policy"},
                  {"inherit", arguments.has("--inherit")},
                  {"force", arguments.has("--force")},
                  {"dry_run", arguments.has("--dry-run")}};
  if (arguments.has("--keep-last")) request["keep_last"] = std::stoull(arguments["--keep-last"]);
  if (arguments.has("--keep-within"))
    request["keep_within_seconds"] = TRY(parse_duration(arguments["--keep-within"]));
  if (arguments.has("--max-age"))
    request["max_age_seconds"] = TRY(parse_duration(arguments["--max-age"]));
  if (arguments.has("--auto-heal"))
    request["auto_heal"] = TRY(parse_switch(arguments["--auto-heal"]));
  if (arguments.has("--keep-every"))
    request["keep_every"] = TRY(parse_keep_every(arguments["--keep-every"]));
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
           {Kind::option, "--keep-within", "Also keep those that are this young", "DURATION",
            validate_duration},
           {Kind::option, "--max-age", "Keep no version and no trash that is older, or never",
            "DURATION", validate_duration},
           {Kind::option, "--keep-every", "Keep rotated saves whose step is a multiple of this",
            "N", validate_keep_every},
           {Kind::option, "--auto-heal", "Undo a failed save once its writers are gone", "on|off",
            validate_switch},
           flag("--inherit", "First drop all that this directory has set"),
           flag("--force", "Set it even if it contradicts itself, or drops something at once"),
           dry_run_flag(),
           json_flag()},
          run};
}

}  // namespace ckptfs::cli
