#include <filesystem>

#include "blob/s3/profile.h"
#include "ckptfs/base/units.h"
#include "ckptfs/blob/cloud_bucket.h"
#include "text.h"

namespace ckptfs::blob {
namespace {

constexpr size_t kMaxSettingSize = 2 * kKiB;  // That of a KMS key's name.

// No error quotes the endpoint, which may hold a password.
Status check_endpoint(const char* variable, std::string& endpoint) {
  if (endpoint.empty()) return {};
  if (const std::string stray = stray_blank_in(endpoint); !stray.empty())
    return fail(Errc::invalid, "{} {}", variable, stray);
  for (char& letter : std::span(endpoint).first(std::min<size_t>(endpoint.size(), 5)))
    letter = static_cast<char>(std::tolower(static_cast<uint8_t>(letter)));
  if (!(endpoint.starts_with("http://") || endpoint.starts_with("https://")) ||
      endpoint.find_first_of("@?# ") != std::string::npos || printable(endpoint) != endpoint) {
    return fail(Errc::invalid, "{} must be like https://host:port, with no password", variable);
  }
  while (endpoint.ends_with('/')) endpoint.pop_back();
  return {};
}

// "off" drops what the store remembers.
Status take_header_value(const char* variable, std::string& setting) {
  setting = first_of({environment(variable), setting});
  if (setting == "off") setting.clear();
  if (const std::string stray = stray_blank_in(setting); !stray.empty())
    return fail(Errc::invalid, "{} {}", variable, stray);
  if (fits_a_header(setting) && setting.size() <= kMaxSettingSize) return {};
  return fail(Errc::invalid, "{} must be at most 2 KiB of printable ASCII", variable);
}

Status configure_s3(CloudSettings& settings) {
  const Profile profile = TRY(Profile::load_chosen());
  settings.endpoint = first_of({profile.endpoint_of("s3"), settings.endpoint});
  TRY(check_endpoint("AWS_ENDPOINT_URL", settings.endpoint));
  settings.region = first_of({environment("AWS_REGION"), environment("AWS_DEFAULT_REGION"),
                              profile["region"], settings.region, "us-east-1"});
  if (!is_plain_name(settings.region) || settings.region.size() > 64) {
    return fail(Errc::invalid, "'{}' is no region's name", printable(settings.region));
  }
  settings.ca_bundle = first_of({environment("AWS_CA_BUNDLE"), profile["ca_bundle"]});
  if (std::error_code ignored; !settings.ca_bundle.empty())
    settings.ca_bundle = std::filesystem::absolute(settings.ca_bundle, ignored);

  const std::string& method = settings.server_encryption;
  if (!method.empty() && method != "AES256" && method != "aws:kms" && method != "aws:kms:dsse") {
    return fail(Errc::invalid, "CKPTFS_SSE must be AES256, aws:kms, aws:kms:dsse or off, not '{}'",
                method);
  }
  if (method == "AES256" && !settings.kms_key.empty())
    return fail(Errc::invalid, "CKPTFS_SSE=AES256 takes no CKPTFS_KMS_KEY; set one of them to off");
  if (settings.payer.empty() || settings.payer == "true") return {};
  return fail(Errc::invalid, "for s3://, CKPTFS_REQUESTER_PAYS must be true or off, not '{}'",
              settings.payer);
}

// Takes nothing from the AWS settings, which would send Google's tokens to another cloud.
Status configure_gcs(CloudSettings& settings) {
  std::string given = environment("STORAGE_EMULATOR_HOST");
  // Google's libraries take a bare host:port for plain HTTP.
  if (!given.empty() && given.find("://") == std::string::npos) given.insert(0, "http://");
  settings.endpoint = first_of({given, settings.endpoint});
  TRY(check_endpoint("STORAGE_EMULATOR_HOST", settings.endpoint));
  if (!settings.server_encryption.empty()) {
    return fail(Errc::invalid,
                "CKPTFS_SSE is for s3://; Google always encrypts, and CKPTFS_KMS_KEY names a key");
  }
  if (settings.payer != "true") return {};
  return fail(Errc::invalid, "for gs://, CKPTFS_REQUESTER_PAYS must name the project to bill");
}

}  // namespace

Result<CloudSettings> with_user_configuration(CloudSettings settings) {
  TRY(take_header_value("CKPTFS_SSE", settings.server_encryption));
  TRY(take_header_value("CKPTFS_KMS_KEY", settings.kms_key));
  TRY(take_header_value("CKPTFS_REQUESTER_PAYS", settings.payer));
  TRY(settings.url.scheme == Scheme::gs ? configure_gcs(settings) : configure_s3(settings));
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
