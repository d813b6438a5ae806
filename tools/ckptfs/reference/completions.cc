#include <algorithm>

#include "reference.h"

namespace ckptfs::cli {
namespace {

using Kind = Parameter::Kind;

bool takes_path(const Parameter& parameter) {
  const std::string& value = parameter.is_positional() ? parameter.name : parameter.value_name;
  return std::ranges::any_of(
      std::array{"FILE", "STORE", "PATH", "DIR", "MOUNTPOINT", "SOURCE", "TARGET"},
      [&](const char* word) { return value.find(word) != std::string::npos; });
}

// "ordered close", of "ordered|close".
std::string choices_of(const Parameter& parameter) {
  std::string choices = parameter.value_name;
  if (takes_path(parameter) || choices.find('|') == std::string::npos) return "";
  std::ranges::replace(choices, '|', ' ');
  return choices;
}

std::string double_quoted(std::string_view text) { return '"' + escaped(text, "\"$`\\") + '"'; }

std::string zsh_spec_of(const Parameter& parameter, const std::string& name) {
  const std::string choices = choices_of(parameter);
  const std::string action = takes_path(parameter) ? "_files"
                             : choices.empty()     ? " "
                                                   : "(" + choices + ")";
  if (parameter.kind == Kind::rest) return "*::" + name + ":_normal";
  if (parameter.is_positional()) {
    const bool optional = parameter.kind == Kind::optional_positional;
    return fmt::format("{}:{}:{}", optional ? ":" : "", name, action);
  }
  const std::string help = "[" + escaped(parameter.help, "[]") + "]";
  if (parameter.kind == Kind::flag) return name + help;
  return fmt::format("{}{}{}{}:{}:{}", parameter.kind == Kind::repeated_option ? "*" : "", name,
                     name.starts_with("--") ? "=" : "+", help, parameter.value_name, action);
}

}  // namespace

std::string bash_cases_of(const std::vector<Reachable>& commands) {
  std::string text;
  for (const auto& [words, command] : commands) {
    std::string inner_names;
    std::string flags = words.empty() ? "--help --version" : "--help";
    std::string values;
    for (const Command& inner : command.subcommands) inner_names += " " + inner.name;
    for (const Parameter& parameter : command.parameters) {
      if (parameter.is_positional()) continue;
      flags += " " + parameter.name;
      if (parameter.kind == Kind::flag || takes_path(parameter)) continue;
      for (const std::string& name : {parameter.name, parameter.short_name}) {
        if (!name.empty()) values += fmt::format(" [{}]='{}'", name, choices_of(parameter));
      }
    }
    text += fmt::format("    '{}') commands='{}' flags='{}' choices=({}) ;;\n", words, inner_names,
                        flags, values);
  }
  return text;
}

std::string zsh_cases_of(const std::vector<Reachable>& commands) {
  std::string text;
  for (const auto& [words, command] : commands) {
    text += fmt::format("  '{}') {}=(\n", words, command.subcommands.empty() ? "specs" : "inner");
    const auto add = [&](const std::string& item) { text += "    " + double_quoted(item) + "\n"; };
    for (const Command& inner : command.subcommands) add(inner.name + ":" + inner.summary);
    for (const Parameter& parameter : command.parameters) {
      add(zsh_spec_of(parameter, parameter.name));
      if (!parameter.short_name.empty()) add(zsh_spec_of(parameter, parameter.short_name));
    }
    text += "  ) ;;\n";
  }
  return text;
}

}  // namespace ckptfs::cli
