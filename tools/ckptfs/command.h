#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "ckptfs/base/units.h"

// How a subcommand describes itself. Only main.cc includes the parser, which is slow to compile.
namespace ckptfs::cli {

struct Parameter {
  enum class Kind {
    positional,
    optional_positional,
    flag,
    option,
    required_option,
    repeated_option,
    rest,  // All that follows "--".
  };

  Kind kind;
  std::string name;  // "STORE", "--json".
  std::string help;
  std::string value_name;  // Of an option.
  // A value that fails this is misuse.
  std::function<Status(const std::string&)> validate;
  std::string short_name;  // "-o".

  bool is_positional() const { return !name.starts_with('-'); }
};

class Arguments {
 public:
  using Values = std::map<std::string, std::vector<std::string>>;

  explicit Arguments(Values given) : given_(std::move(given)) {}

  bool has(const std::string& name) const { return given_.contains(name); }
  const std::string& operator[](const std::string& name) const { return given_.at(name).back(); }
  std::vector<std::string> all(const std::string& name) const {
    return has(name) ? given_.at(name) : std::vector<std::string>();
  }
  const Values& values() const { return given_; }

  // Whether a flag that may be turned off, by "false", is given and on.
  bool is_on(const std::string& name) const { return has(name) && (*this)[name] != "false"; }

 private:
  Values given_;
};

struct Command {
  std::string name;
  std::string summary;
  std::vector<Parameter> parameters;
  Status (*run)(const Arguments&) = nullptr;
  std::vector<Command> subcommands;  // Instead of `parameters` and `run`.
  // Adds what a config file says. A failure is misuse.
  Result<Arguments> (*complete)(const Arguments&) = nullptr;
  Result<int> (*run_for_exit_code)(const Arguments&) = nullptr;  // Instead of `run`.
};

inline Parameter positional(std::string name, std::string help) {
  return {Parameter::Kind::positional, std::move(name), std::move(help)};
}

inline Parameter optional_positional(std::string name, std::string help) {
  return {Parameter::Kind::optional_positional, std::move(name), std::move(help)};
}

inline Parameter flag(std::string name, std::string help) {
  return {Parameter::Kind::flag, std::move(name), std::move(help)};
}

inline Parameter json_flag() { return flag("--json", "Print the result as JSON"); }

// Requires a unit: a bare "7", meant as 7 days, would expire a history in seconds.
inline Status validate_duration(const std::string& text) {
  if (TRY(parse_duration(text)) == 0 || text.find_first_not_of("0123456789. \t\r\n") != text.npos)
    return {};
  return fail(Errc::invalid, "{0} needs a unit, as in {0}d, {0}h or {0}s", text);
}

inline Status validate_count(const std::string& text) {
  if (!text.empty() && text.size() < 10 &&
      text.find_first_not_of("0123456789") == std::string::npos)
    return {};
  return fail(Errc::invalid, "'{}' is not a count", printable(text));
}

inline Status validate_switch(const std::string& text) {
  TRY(parse_switch(text));
  return {};
}

Command init_command();
Command mount_command();
Command run_command();
Command umount_command();
Command restart_command();
Command sync_command();
Command status_command();
Command du_command();
Command gc_command();
Command check_command();
Command versions_command();
Command snapshot_command();
Command trash_command();
Command undelete_command();
Command purge_command();
Command diff_command();
Command restore_command();
Command clone_command();
Command ls_command();
Command latest_command();
Command wait_command();
Command heal_command();
Command thin_command();
Command tensors_command();
Command policy_command();
Command prune_command();
Command import_command();
Command export_command();
Command recover_command();
Command doctor_command();
Command install_command();

// The top-level command, with all of the above as its subcommands.
Command program();

}  // namespace ckptfs::cli
