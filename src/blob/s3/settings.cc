#include <algorithm>
#include <filesystem>

#include "ckptfs/base/units.h"
#include "ckptfs/blob/s3_bucket.h"
#include "profile.h"

namespace ckptfs::blob {
namespace {

constexpr std::string_view kScheme = "s3://";
// S3 takes keys of 1,024 bytes, and ours add less than 100.
constexpr size_t kMaxPrefixSize = 900;

bool is_plain_name(std::string_view name) {
  return !name.empty() && std::ranges::all_of(name, [](char letter) {
    return std::isalnum(static_cast<uint8_t>(letter)) != 0 || letter == '-' || letter == '.' ||
           letter == '_';
  });
}

void take_first(std::initializer_list<std::string> candidates, std::string& setting) {
  const auto* given = std::ranges::find_if_not(candidates, &std::string::empty);
  if (given != candidates.end()) setting = *given;
}

}  // namespace

Result<S3Url> S3Url::parse(std::string_view text) {
  const auto refuse = [&](std::string_view why) {
    return fail(Errc::invalid, "'{}' is not like s3://bucket/prefix: {}", printable(text), why);
  };
  if (text.substr(0, text.find('/', kScheme.size())).find('@') != std::string_view::npos) {
    return fail(Errc::invalid, "the bucket's URL must not hold keys; use AWS_ACCESS_KEY_ID");
  }
  if (!text.starts_with(kScheme)) return refuse("a server's address goes in AWS_ENDPOINT_URL");
  const std::string_view rest = text.substr(kScheme.size());
  S3Url url{std::string(rest.substr(0, rest.find('/')))};
  if (!is_plain_name(url.bucket) || url.bucket.size() > 255 || url.bucket[0] == '.') {
    return refuse("that is no bucket's name");
  }
  for (const auto& part : std::filesystem::path(rest.substr(url.bucket.size())).relative_path()) {
    if (part == "." || part == "..") return refuse("it has . or .. in it");
    if (!part.empty()) url.prefix += part.string() + "/";
  }
  if (url.prefix.size() > kMaxPrefixSize) return refuse("the prefix is over 900 bytes long");
  if (printable(url.prefix) != url.prefix) return refuse("the prefix is not printable UTF-8");
  return url;
}

std::string S3Url::text() const {
  std::string text = fmt::format("{}{}/{}", kScheme, bucket, prefix);
  text.pop_back();
  return text;
}

Result<S3Settings> with_aws_configuration(S3Settings settings) {
  Profile profile = TRY(ProfileFiles().read());
  std::string& endpoint = settings.endpoint;
  take_first({environment("AWS_ENDPOINT_URL_S3"), environment("AWS_ENDPOINT_URL"),
              profile["endpoint_url"]},
             endpoint);
  take_first({environment("AWS_REGION"), environment("AWS_DEFAULT_REGION"), profile["region"],
              settings.region, "us-east-1"},
             settings.region);
  take_first({environment("AWS_CA_BUNDLE"), profile["ca_bundle"]}, settings.ca_bundle);
  std::error_code ignored;
  if (!settings.ca_bundle.empty()) {
    settings.ca_bundle = std::filesystem::absolute(settings.ca_bundle, ignored);
  }

  // The error does not quote the endpoint, which may hold a password.
  if (!endpoint.empty() &&
      (!(endpoint.starts_with("http://") || endpoint.starts_with("https://")) ||
       endpoint.find_first_of("@?# ") != std::string::npos || printable(endpoint) != endpoint)) {
    return fail(Errc::invalid, "AWS_ENDPOINT_URL must be like https://host:port, with no password");
  }
  while (endpoint.ends_with('/')) endpoint.pop_back();
  if (!is_plain_name(settings.region) || settings.region.size() > 64) {
    return fail(Errc::invalid, "'{}' is no region's name", printable(settings.region));
  }
  if (const std::string text = environment("CKPTFS_S3_TIMEOUT"); !text.empty()) {
    const uint64_t seconds = parse_duration(text).value_or(0);
    if (seconds == 0 || seconds > 3600) {
      return fail(Errc::invalid, "CKPTFS_S3_TIMEOUT must be from 1s to 1h, not '{}'",
                  printable(text));
    }
    settings.timeout = std::chrono::seconds(seconds);
  }
  return settings;
}

}  // namespace ckptfs::blob
