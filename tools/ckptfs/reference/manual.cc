#include "reference.h"

namespace ckptfs::cli {
namespace {

using Kind = Parameter::Kind;

std::string roff(std::string_view text) { return escaped(text, "-"); }

std::string usage_of(const Parameter& parameter) {
  if (parameter.is_positional()) return fmt::format("\\fI{}\\fR", parameter.name);
  const std::string names =
      parameter.short_name.empty() ? parameter.name : parameter.short_name + ", " + parameter.name;
  const std::string value =
      parameter.kind == Kind::flag ? "" : fmt::format(" \\fI{}\\fR", parameter.value_name);
  return fmt::format("\\fB{}\\fR{}", roff(names), value);
}

}  // namespace

std::string manual_of(const std::vector<Reachable>& commands) {
  std::string text;
  for (const auto& [words, command] : commands) {
    if (!command.subcommands.empty()) continue;
    text += ".SS ckptfs " + words;
    for (const Parameter& parameter : command.parameters) {
      if (parameter.kind == Kind::positional) text += " " + parameter.name;
      if (parameter.kind == Kind::optional_positional) text += " [" + parameter.name + "]";
      if (parameter.kind == Kind::rest) text += " " + roff("-- ") + parameter.name + "...";
      if (parameter.kind == Kind::required_option)
        text += " " + roff(parameter.name) + " " + parameter.value_name;
    }
    text += fmt::format("\n{}.\n", roff(command.summary));
    for (const Parameter& parameter : command.parameters)
      text += fmt::format(".TP\n{}\n{}.\n", usage_of(parameter), roff(parameter.help));
  }
  return text;
}

}  // namespace ckptfs::cli
