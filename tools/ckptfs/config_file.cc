#include "config_file.h"

#include <toml++/toml.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "bucket_options.h"
#include "ckptfs/base/bytes.h"
#include "ckptfs/base/text.h"
#include "spelling.h"

namespace ckptfs::cli {
namespace {

using Kind = Parameter::Kind;

constexpr size_t kMaxConfigSize = 16 * kKiB;

// As a stream, so that it may be a pipe.
Result<std::string> read_text(const std::string& path) {
  std::string text(kMaxConfigSize + 1, '\0');
  std::ifstream file(path, std::ios::binary);
  file.read(text.data(), std::ssize(text));
  if (!file.is_open() || file.bad())
    return fail_errno(errno, "cannot read the config file " + path);
  text.resize(file.gcount());
  if (text.size() > kMaxConfigSize)
    return fail(Errc::invalid, "{} is no config file: it is over 16 KiB", path);
  if (text.find('\0') != std::string::npos)
    return fail(Errc::invalid, "{} is not UTF-8 text; save it as that", path);
  return text;
}

// For the commonest mistakes: `buffer = 4G` and `buffer: 4G`.
std::string syntax_advice(const std::string& text, size_t number,
                          const std::vector<Parameter>& parameters) {
  std::istringstream lines(text);
  std::string line;
  for (size_t i = 0; i < number; ++i) std::getline(lines, line);
  line = line.substr(0, line.find('#'));
  const size_t sign = line.find_first_of("=:");
  if (sign == std::string::npos) return "; write each setting as name = \"value\"";
  const std::string value(trimmed(line.substr(sign + 1)));
  const std::string name(trimmed(line.substr(0, sign)));
  const Parameter* const parameter = find_setting(parameters, name);
  if (parameter == nullptr || value.empty() || value.find_first_of("\"'[") != std::string::npos)
    return "";
  if (parameter->kind == Kind::flag)
    return fmt::format("; write {} = true, or false", setting_name(*parameter));
  return fmt::format("; write {} = \"{}\"", setting_name(*parameter), value);
}

Result<std::string> text_of(const toml::node& node, const Parameter& parameter) {
  if (parameter.kind == Kind::flag) {
    if (const auto* on = node.as_boolean()) return on->get() ? "true" : "false";
    return fail(Errc::invalid, "write true or false, without quotes");
  }
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* number = node.as_integer()) return std::to_string(number->get());
  return fail(Errc::invalid, "write its {} in quotes",
              parameter.is_positional() ? "path" : parameter.value_name);
}

std::string from_folder_of(const std::string& config, const std::string& path) {
  const char* const home = std::getenv("HOME");
  if (path.starts_with("~/") && home != nullptr) return home + path.substr(1);
  return std::filesystem::absolute(config).parent_path() / path;
}

Result<std::vector<std::string>> values_of(const toml::node& node, const Parameter& parameter,
                                           const std::string& config) {
  std::vector<std::string> values;
  if (const toml::array* list = node.as_array(); list && parameter.kind == Kind::repeated_option) {
    for (const toml::node& item : *list) values.push_back(TRY(text_of(item, parameter)));
  } else {
    values.push_back(TRY(text_of(node, parameter)));
  }
  for (std::string& value : values) {
    TRY(check_value(parameter, value));
    // A keyword such as "journal" in "FILE|journal" is not a path.
    const bool is_word = parameter.value_name.ends_with("|" + value);
    const bool is_path = parameter.is_positional() || parameter.value_name == "DIR" ||
                         (parameter.value_name.starts_with("FILE") && !is_word);
    if (is_path && !is_url(value)) value = from_folder_of(config, value);
  }
  return values;
}

Failure unknown(const std::string& name, const toml::node& node,
                const std::vector<Parameter>& parameters) {
  if (node.is_table())
    return fail(Errc::invalid, "there are no sections, such as [{}]; remove that line", name);
  std::vector<std::string> names(parameters.size());
  std::ranges::transform(parameters, names.begin(), setting_name);
  const std::string hint = suggestion(name, names);
  return fail(Errc::invalid, "there is no setting '{}'{}", name,
              hint.empty() ? "; see ckptfs mount --help" : hint);
}

}  // namespace

std::string setting_name(const Parameter& parameter) {
  std::string name = parameter.name.substr(parameter.name.find_first_not_of('-'));
  for (char& letter : name) letter = static_cast<char>(std::tolower(letter));
  return name;
}

const Parameter* find_setting(const std::vector<Parameter>& parameters, std::string name) {
  std::ranges::replace(name, '_', '-');
  const auto found = std::ranges::find_if(parameters, [&](const Parameter& parameter) {
    return setting_name(parameter) == name || parameter.short_name == "-" + name;
  });
  return found == parameters.end() ? nullptr : &*found;
}

Status check_value(const Parameter& parameter, const std::string& value) {
  if (value.empty()) return fail(Errc::invalid, "it must not be empty");
  if (value.find('\0') != std::string::npos) return fail(Errc::invalid, "it must not hold a NUL");
  if (parameter.kind == Kind::flag && value != "true" && value != "false")
    return fail(Errc::invalid, "'{}' is neither true nor false", printable(value));
  return parameter.validate ? parameter.validate(value) : Status();
}

Result<Arguments::Values> read_config(const std::string& path,
                                      const std::vector<Parameter>& parameters) {
  const auto on_line = [&](const toml::source_region& place, const std::string& message) {
    return fail(Errc::invalid, "{}, line {}: {}", path, place.begin.line, message);
  };
  const std::string text = TRY(read_text(path));
  toml::table table;
  try {
    table = toml::parse(text);
  } catch (const toml::parse_error& problem) {
    return on_line(problem.source(),
                   std::string(problem.description()) +
                       syntax_advice(text, problem.source().begin.line, parameters));
  }
  Arguments::Values given;
  for (const auto& [key, node] : table) {
    const std::string name(key.str());
    const Parameter* const parameter = find_setting(parameters, name);
    if (parameter == nullptr)
      return on_line(key.source(), unknown(name, node, parameters).value().message);
    const auto values = values_of(node, *parameter, path);
    if (!values) return on_line(key.source(), name + ": " + values.error().message);
    if (!given.emplace(parameter->name, *values).second)
      return on_line(key.source(), setting_name(*parameter) + " is set twice; remove one");
  }
  return given;
}

}  // namespace ckptfs::cli
