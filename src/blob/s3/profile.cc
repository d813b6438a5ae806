#include "profile.h"

#include <aws/common/string.h>
#include <aws/core/auth/AWSCredentialsProvider.h>
#include <aws/core/utils/StringUtils.h>
#include <aws/sdkutils/aws_profile.h>

#include "blob/cloud/text.h"
#include "ckptfs/base/disk.h"
#include "ckptfs/base/text.h"
#include "ckptfs/base/units.h"
#include "sdk.h"

// The parser is the common runtime's. That of the C++ SDK drops any value with brackets in it.
namespace ckptfs::blob {
namespace {

using Aws::Utils::StringUtils;
using Collection = std::shared_ptr<aws_profile_collection>;

constexpr size_t kMaxFileSize = kMiB;

auto their_string(const std::string& text) {
  return std::unique_ptr<aws_string, decltype(&aws_string_destroy)>(
      aws_string_new_from_c_str(aws_default_allocator(), text.c_str()), aws_string_destroy);
}

std::string our_string(const aws_string* text) {
  return text != nullptr ? aws_string_c_str(text) : "";
}

Result<Collection> parse_file(const std::string& path, aws_profile_source_type kind) {
  const Result<std::string> read = read_small_file(system_disk(), path, kMaxFileSize);
  if (!read && !read.is(Errc::not_found) && !read.is(Errc::not_directory))
    return fail(Errc::invalid, "{}", read.error().message);
  const std::string text = without_margins(read.value_or(""));
  const aws_byte_buf buffer = aws_byte_buf_from_array(text.data(), text.size());
  if (auto* parsed = aws_profile_collection_new_from_buffer(aws_default_allocator(), &buffer, kind))
    return Collection(parsed, aws_profile_collection_release);
  return fail(Errc::invalid, "{} has a line that is neither [section] nor key = value within one",
              path);
}

const aws_profile* section_of(const Collection& files, const std::string& name,
                              aws_profile_section_type type = AWS_PROFILE_SECTION_TYPE_PROFILE) {
  return aws_profile_collection_get_section(files.get(), type, their_string(name).get());
}

// The AWS command line also takes keys in capitals, as when they were pasted from a shell.
const aws_profile_property* property_of(const aws_profile* section, const std::string& key) {
  if (section == nullptr) return nullptr;
  if (const auto* found = aws_profile_get_property(section, their_string(key).get())) return found;
  return aws_profile_get_property(section, their_string(StringUtils::ToUpper(key.c_str())).get());
}

std::string nested_in(const aws_profile* section, const std::string& outer,
                      const std::string& key) {
  const aws_profile_property* property = property_of(section, outer);
  if (property == nullptr) return "";
  return our_string(aws_profile_property_get_sub_property(property, their_string(key).get()));
}

}  // namespace

std::string without_margins(std::string_view text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  std::string out;
  for (size_t margin = SIZE_MAX; !text.empty();) {
    const std::string_view raw = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(text.size(), raw.size() + 1));
    const std::string_view line = trimmed(raw);
    if (line.empty() || line[0] == '#' || line[0] == ';') continue;
    const size_t indent = raw.find_first_not_of(kBlanks);
    margin = line[0] == '[' ? SIZE_MAX : std::min(margin, indent);
    out.append(indent > margin ? " " : "").append(line).append("\n");
  }
  return out;
}

Result<Profile> Profile::load_chosen() {
  start_sdk();
  const std::string config_path = Aws::Auth::GetConfigProfileFilename();
  const std::string keys_path =
      Aws::Auth::ProfileConfigFileAWSCredentialsProvider::GetCredentialsProfileFilename();
  const Collection config = TRY(parse_file(config_path, AWS_PST_CONFIG));
  const Collection keys = TRY(parse_file(keys_path, AWS_PST_CREDENTIALS));
  const Collection both(
      aws_profile_collection_new_from_merge(aws_default_allocator(), config.get(), keys.get()),
      aws_profile_collection_release);
  const std::string name =
      first_of({environment("AWS_PROFILE"), Aws::Auth::GetConfigProfileName()});
  if (name == "default" || section_of(both, name) != nullptr) return Profile(both, name);
  if (name.find_first_of(" \t") != name.npos) {
    return fail(Errc::invalid, "the profile '{}' of AWS_PROFILE has a space in its name; rename it",
                printable(name));
  }
  return fail(Errc::invalid, "the profile '{}' of AWS_PROFILE is in neither {} nor {}",
              printable(name), config_path, keys_path);
}

std::string Profile::operator[](const std::string& key) const {
  const aws_profile_property* property = property_of(section_of(files_, name_), key);
  return property != nullptr ? our_string(aws_profile_property_get_value(property)) : "";
}

std::string Profile::nested(const std::string& outer, const std::string& key) const {
  return nested_in(section_of(files_, name_), outer, key);
}

bool Profile::is_on(const char* variable, const std::string& key) const {
  return StringUtils::ToLower(first_of({environment(variable), (*this)[key]}).c_str()) == "true";
}

std::string Profile::endpoint_of(const std::string& service) const {
  if (is_on("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", "ignore_configured_endpoint_urls")) return "";
  const std::string variable = "AWS_ENDPOINT_URL_" + StringUtils::ToUpper(service.c_str());
  const aws_profile* services =
      section_of(files_, (*this)["services"], AWS_PROFILE_SECTION_TYPE_SERVICES);
  return first_of({environment(variable.c_str()), environment("AWS_ENDPOINT_URL"),
                   nested_in(services, service, "endpoint_url"), (*this)["endpoint_url"]});
}

}  // namespace ckptfs::blob
