#include <malloc.h>

#include <CLI/CLI.hpp>

#include "ckptfs/base/bytes.h"
#include "command.h"
#include "output.h"

namespace ckptfs::cli {
namespace {

constexpr int kFailure = 1;
constexpr int kMisuse = 2;

void declare(CLI::App& app, const Parameter& parameter) {
  if (parameter.kind == Parameter::Kind::flag) {
    app.add_flag(parameter.name)->description(parameter.help)->disable_flag_override();
    return;
  }
  CLI::Option* option = app.add_option(parameter.name)->description(parameter.help);
  option->type_name(parameter.value_name);
  option->required(parameter.kind == Parameter::Kind::positional ||
                   parameter.kind == Parameter::Kind::required_option);
  if (parameter.kind == Parameter::Kind::repeated_option) option->take_all();
  option->check([validate = parameter.validate](const std::string& value) -> std::string {
    if (value.empty()) return "it must not be empty";
    const Status valid = validate ? validate(value) : Status();
    return valid ? "" : valid.error().message;
  });
}

Arguments arguments_of(const CLI::App& app, const Command& command) {
  Arguments::Values given;
  for (const Parameter& parameter : command.parameters) {
    const CLI::Option* option = app.get_option(parameter.name);
    if (option->count() > 0) given[parameter.name] = option->results();
  }
  return Arguments(std::move(given));
}

void declare(CLI::App& app, const Command& command) {
  for (const Parameter& parameter : command.parameters) declare(app, parameter);
  if (!command.subcommands.empty()) app.require_subcommand(0, 1);
  for (const Command& inner : command.subcommands)
    declare(*app.add_subcommand(inner.name, inner.summary), inner);
}

int dispatch(const CLI::App& app, const Command& command) {
  for (const Command& inner : command.subcommands) {
    if (app.got_subcommand(inner.name)) return dispatch(*app.get_subcommand(inner.name), inner);
  }
  if (command.run == nullptr) {
    fmt::print(stderr, "{}", app.help());
    return kMisuse;
  }
  Status outcome = command.run(arguments_of(app, command));
  if (outcome && std::fflush(stdout) != 0) outcome = fail_errno(errno, "cannot write the result");
  if (!outcome) tell(outcome.error().message);
  return outcome ? 0 : kFailure;
}

int run(int argc, char** argv) {
  const Command all{.subcommands = {init_command(), mount_command(), umount_command(),
                                    sync_command(), status_command(), du_command(),
                                    versions_command(), snapshot_command(), diff_command(),
                                    restore_command(), clone_command(), latest_command(),
                                    heal_command(), policy_command(), prune_command(), gc_command(),
                                    check_command(), export_command(), recover_command()}};
  CLI::App app("A filesystem for the checkpoints of ML training.", "ckptfs");
  app.set_version_flag("--version", "ckptfs " CKPTFS_VERSION);
  app.failure_message([](const CLI::App* /*app*/, const CLI::Error& problem) {
    return fmt::format("ckptfs: {}\nSee ckptfs --help, or ckptfs COMMAND --help.\n",
                       problem.what());
  });
  declare(app, all);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& problem) {
    return app.exit(problem) == 0 ? 0 : kMisuse;
  }
  return dispatch(app, all);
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
  try {
    return ckptfs::cli::run(argc, argv);
  } catch (const std::exception& problem) {
    (void)std::fprintf(stderr, "ckptfs: %s\n", problem.what());
    return ckptfs::cli::kFailure;
  }
}
