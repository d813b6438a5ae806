#include <fmt/ranges.h>
#include <malloc.h>
#include <unistd.h>

#include <CLI/CLI.hpp>

#include "ckptfs/base/bytes.h"
#include "ckptfs/service/daemon.h"
#include "config_file.h"
#include "daemon.h"
#include "host_defaults.h"
#include "mount_helpers.h"
#include "output.h"
#include "spelling.h"

namespace ckptfs::cli {
namespace {

constexpr int kFailure = 1;
constexpr int kMisuse = 2;
constexpr int kMountFailure = 32;  // The code of mount(8) and umount(8), which use 1 for misuse.

// CLI11 leaves its label out of the line of usage.
struct Help : CLI::Formatter {
  std::string make_usage(const CLI::App* app, std::string name) const override {
    return Formatter::make_usage(app, "Usage: " + name).substr(1);
  }
};

void declare(CLI::App& app, const Parameter& parameter, bool may_be_false) {
  const std::string names =
      parameter.short_name.empty() ? parameter.name : parameter.short_name + "," + parameter.name;
  const bool is_flag = parameter.kind == Parameter::Kind::flag;
  CLI::Option* option = is_flag ? app.add_flag(names) : app.add_option(names);
  option->description(parameter.help);
  if (is_flag && !may_be_false) return void(option->disable_flag_override());
  if (parameter.kind == Parameter::Kind::rest) return void(option->take_all()->type_name("..."));
  option->type_name(parameter.value_name);
  option->required(parameter.kind == Parameter::Kind::positional ||
                   parameter.kind == Parameter::Kind::required_option);
  if (parameter.kind == Parameter::Kind::repeated_option) option->take_all();
  option->check([parameter](const std::string& value) -> std::string {
    const Status valid = check_value(parameter, value);
    return valid ? "" : valid.error().message;
  });
}

// Expands the tilde that shells leave in --flag=~/path and in quotes, unless a folder named "~"
// exists.
std::string with_home(std::string value) {
  const char* const home = std::getenv("HOME");
  if (value.starts_with("~/") && home != nullptr && ::access("~", F_OK) != 0)
    value.replace(0, 1, home);
  return value;
}

const Parameter* rest_of(const Command& command) {
  const auto found = std::ranges::find(command.parameters, Parameter::Kind::rest, &Parameter::kind);
  return found == command.parameters.end() ? nullptr : &*found;
}

// Takes out the words that are another program's, so that the parser never sees them.
std::vector<std::string> split_off_rest(const Command& all, std::vector<std::string>& arguments) {
  const auto command =
      std::ranges::find(all.subcommands, arguments.empty() ? "" : arguments[0], &Command::name);
  const auto dashes = std::ranges::find(arguments, "--");
  if (command == all.subcommands.end() || rest_of(*command) == nullptr || dashes == arguments.end())
    return {};
  std::vector<std::string> rest(dashes + 1, arguments.end());
  arguments.erase(dashes, arguments.end());
  return rest;
}

Arguments arguments_of(const CLI::App& app, const Command& command,
                       const std::vector<std::string>& rest) {
  Arguments::Values given;
  if (!rest.empty()) given[rest_of(command)->name] = rest;
  for (const Parameter& parameter : command.parameters) {
    for (const std::string& value : app.get_option(parameter.name)->results())
      given[parameter.name].push_back(with_home(value));
  }
  return Arguments(std::move(given));
}

void declare(CLI::App& app, const Command& command) {
  // So that a flag can overrule a config file.
  const bool may_be_false = command.name == "mount" || command.name == "run";
  for (const Parameter& parameter : command.parameters) declare(app, parameter, may_be_false);
  app.allow_extras();  // Extras are rejected later, with a suggestion.
  if (!command.subcommands.empty()) app.require_subcommand(0, 1);
  for (const Command& inner : command.subcommands)
    declare(*app.add_subcommand(inner.name, inner.summary), inner);
}

int misuse(const std::string& message, const std::string& invocation) {
  tell(message);
  fmt::print(stderr, "See {} --help.\n", invocation);
  return kMisuse;
}

std::string describe_stray(const std::string& word, const Command& command) {
  std::vector<std::string> names;
  if (word.starts_with('-')) {
    if (!command.subcommands.empty()) return word + " does not go here; flags follow the command";
    for (const Parameter& parameter : command.parameters) names.push_back(parameter.name);
    return "there is no flag " + word + suggestion(word.substr(0, word.find('=')), names);
  }
  if (command.subcommands.empty()) return "'" + word + "' is one argument too many";
  for (const Command& inner : command.subcommands) names.push_back(inner.name);
  std::string hint = suggestion(word, names);
  if (hint.empty()) hint = fmt::format("; there are {}", fmt::join(names, ", "));
  return "there is no command '" + word + "'" + hint;
}

int dispatch(const CLI::App& app, const Command& command, const std::string& invocation,
             const std::vector<std::string>& rest) {
  if (const Parameter* const words = rest_of(command); words != nullptr) {
    if (rest.empty()) return misuse("put -- and then the job's command after DIR", invocation);
    if (const CLI::Option* const early = app.get_option(words->name); !early->empty())
      return misuse(describe_stray(early->results().front(), command), invocation);
  }
  std::vector<std::string> strays = app.remaining();
  std::erase(strays, "--");
  if (!strays.empty()) return misuse(describe_stray(strays.front(), command), invocation);
  for (const Command& inner : command.subcommands) {
    if (app.got_subcommand(inner.name))
      return dispatch(*app.get_subcommand(inner.name), inner, invocation + " " + inner.name, rest);
  }
  if (!command.subcommands.empty()) {
    fmt::print(stderr, "{}", app.help());
    return kMisuse;
  }
  Result<Arguments> arguments = arguments_of(app, command, rest);
  if (command.complete != nullptr) arguments = command.complete(*arguments);
  if (!arguments) return misuse(arguments.error().message, invocation);
  const auto run = [&]() -> Result<int> {
    if (command.run == nullptr) return command.run_for_exit_code(*arguments);
    TRY(command.run(*arguments));
    return 0;
  };
  Result<int> code = run();
  if (code && std::fflush(stdout) != 0) code = fail_errno(errno, "cannot write the result");
  if (!code) tell(code.error().message);
  return code.value_or(kFailure);
}

int run(std::vector<std::string> arguments) {
  const Command all = program();
  CLI::App app(all.summary, all.name);
  app.formatter(std::make_shared<Help>());
  app.set_version_flag("--version", "ckptfs " CKPTFS_VERSION);
  declare(app, all);
  if (!arguments.empty() && arguments.front() == "help") {
    arguments.erase(arguments.begin());
    arguments.emplace_back("--help");
  }
  const std::vector<std::string> rest = split_off_rest(all, arguments);
  try {
    std::ranges::reverse(arguments);
    app.parse(arguments);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& problem) {
    std::string invocation = all.name;
    for (const CLI::App* inner = &app; !inner->get_subcommands().empty();) {
      inner = inner->get_subcommands().front();
      invocation += " " + inner->get_name();
    }
    return misuse(problem.what(), invocation);
  }
  return dispatch(app, all, all.name, rest);
}

int run_as(std::string_view name, const std::vector<std::string>& arguments) {
  if (!arguments.empty() && arguments.front() == service::kDaemonCommand)
    return run_as_daemon({arguments.begin() + 1, arguments.end()});
  if (name.starts_with("umount.")) {
    const Status outcome = help_umount(arguments);
    if (!outcome) tell(outcome.error().message);
    return outcome ? 0 : kMountFailure;
  }
  if (!name.starts_with("mount.")) return run(arguments);
  const auto translated = translate_mount(arguments);
  if (!translated) tell(translated.error().message);
  const int code = !translated ? kMisuse : translated->empty() ? 0 : run(*translated);
  return code == kFailure ? kMountFailure : std::min(code, 1);
}

// Keeps resident memory close to what is in use: buffers for whole chunks get mappings of their
// own, and threads do not each hoard an arena.
void tune_allocator() {
  ::mallopt(M_MMAP_THRESHOLD, kMiB);
  ::mallopt(M_TRIM_THRESHOLD, 16 * kMiB);
  ::mallopt(M_ARENA_MAX, 2);
}

}  // namespace
}  // namespace ckptfs::cli

int main(int argc, char** argv) {
  ckptfs::cli::tune_allocator();
  ckptfs::cli::point_libraries_at_the_host();
  try {
    return ckptfs::cli::run_as(program_invocation_short_name,
                               {argv + std::min(argc, 1), argv + argc});
  } catch (const std::exception& problem) {
    (void)std::fprintf(stderr, "ckptfs: %s\n", problem.what());
    return ckptfs::cli::kFailure;
  }
}
