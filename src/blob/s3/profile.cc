#include "profile.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "ckptfs/base/disk.h"
#include "ckptfs/base/text.h"
#include "ckptfs/base/units.h"

namespace ckptfs::blob {
namespace {

constexpr size_t kMaxFileSize = kMiB;

// Normalises a section header such as "[ profile  "name" ]  # comment".
std::string section_name(std::string_view line) {
  std::string name(trimmed(line.substr(1, line.find(']') - 1)));
  std::erase(name, '"');
  std::ranges::replace(name, '\t', ' ');
  const auto both_blank = [](char a, char b) { return a == ' ' && b == ' '; };
  name.erase(std::unique(name.begin(), name.end(), both_blank), name.end());
  return name;
}

std::string path_of(const char* variable, const char* usual) {
  std::string path = environment(variable);
  if (path.empty()) path = usual;
  if (path.starts_with("~/")) path.replace(0, 1, environment("HOME"));
  std::error_code ignored;
  return std::filesystem::absolute(path, ignored);
}

Result<std::string> read_if_there(const std::string& path) {
  Result<std::string> text = read_small_file(system_disk(), path, kMaxFileSize);
  if (text || text.is(Errc::not_found) || text.is(Errc::not_directory)) return text.value_or("");
  return fail(Errc::invalid, "{}", text.error().message);
}

}  // namespace

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

bool read_section(std::string_view text, std::string_view section, Profile& into) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  bool found = false;
  bool inside = false;
  size_t key_indent = SIZE_MAX;
  while (!text.empty()) {
    const std::string_view raw = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(text.size(), raw.size() + 1));
    const std::string_view line = trimmed(raw);
    const size_t indent = raw.find_first_not_of(kBlanks);
    const size_t equals = line.find_first_of("=:");
    if (line.empty() || line[0] == '#' || line[0] == ';') continue;
    if (line[0] == '[') {
      inside = section_name(line) == section;
      found = found || inside;
      key_indent = SIZE_MAX;
    } else if (inside && equals != std::string_view::npos && indent <= key_indent) {
      std::string key(trimmed(line.substr(0, equals)));
      for (char& letter : key)
        letter = static_cast<char>(std::tolower(static_cast<uint8_t>(letter)));
      into[key] = trimmed(line.substr(equals + 1));
      key_indent = indent;
    }
  }
  return found;
}

ProfileFiles::ProfileFiles()
    : name_(environment("AWS_PROFILE")),
      config_path_(path_of("AWS_CONFIG_FILE", "~/.aws/config")),
      credentials_path_(path_of("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials")) {
  if (name_.empty()) name_ = "default";
}

Result<Profile> ProfileFiles::read() const {
  Profile profile;
  const std::string config = TRY(read_if_there(config_path_));
  if (name_ == "default") read_section(config, name_, profile);
  const bool configured = read_section(config, "profile " + name_, profile);
  const bool has_keys = read_section(TRY(read_if_there(credentials_path_)), name_, profile);
  if (configured || has_keys || name_ == "default") return profile;
  return fail(Errc::invalid, "the profile '{}' of AWS_PROFILE is in neither {} nor {}",
              printable(name_), config_path_, credentials_path_);
}

}  // namespace ckptfs::blob
