#include "gcs_provider.h"

#include <aws/core/utils/HashingUtils.h>
#include <aws/crt/checksum/CRC.h>
#include <fmt/chrono.h>
#include <openssl/hmac.h>

#include <array>

#include "blob/cloud/text.h"
#include "blob/s3/sdk.h"
#include "ckptfs/base/hash.h"
#include "google_credentials.h"

namespace ckptfs::blob {
namespace {

std::string checksum_of(Bytes body) {
  const uint32_t crc =
      Aws::Crt::Checksum::ComputeCRC32C(Aws::Crt::ByteCursorFromArray(body.data(), body.size()));
  const std::array big_endian = {static_cast<uint8_t>(crc >> 24), static_cast<uint8_t>(crc >> 16),
                                 static_cast<uint8_t>(crc >> 8), static_cast<uint8_t>(crc)};
  return "crc32c=" + Aws::Utils::HashingUtils::Base64Encode({big_endian.data(), big_endian.size()});
}

std::string hmac(std::string_view key, std::string_view text) {
  Digest digest;
  CHECK(HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), bytes_of(text).data(),
             text.size(), digest.bytes.data(), nullptr) != nullptr);
  return std::string(text_of(digest.bytes));
}

// Google's V4 signature. The AWS SDK signs with x-amz- headers, which Google refuses beside the
// x-goog- header of a precondition. The query must be sorted already.
void sign(HttpRequest& request, const Credentials& keys, Timestamp time) {
  const std::string moment = fmt::format("{:%Y%m%dT%H%M%SZ}", fmt::gmtime(time.seconds));
  const std::string day = moment.substr(0, 8);
  const std::string scope = day + "/auto/storage/goog4_request";
  const UrlParts parts(request.url);
  request.headers.push_back({"host", std::string(parts.host)});
  request.headers.push_back({"x-goog-content-sha256", "UNSIGNED-PAYLOAD"});
  request.headers.push_back({"x-goog-date", moment});

  std::map<std::string, std::string> sorted;
  for (const auto& [name, value] : request.headers) {
    if (name == "host" || name.starts_with("x-goog-")) sorted[name] = value;
  }
  std::string names;
  std::string lines;
  for (const auto& [name, value] : sorted) {
    names += (names.empty() ? "" : ";") + name;
    lines += fmt::format("{}:{}\n", name, value);
  }
  const std::string_view path = parts.target.substr(0, parts.target.find('?'));
  const std::string_view query =
      parts.target.substr(std::min(path.size() + 1, parts.target.size()));
  const std::string canonical = fmt::format("{}\n{}\n{}\n{}\n{}\nUNSIGNED-PAYLOAD", request.method,
                                            path, query, lines, names);

  std::string key = hmac("GOOG4" + keys.secret, day);
  for (const char* part : {"auto", "storage", "goog4_request"}) key = hmac(key, part);
  const std::string signature =
      hmac(key, fmt::format("GOOG4-HMAC-SHA256\n{}\n{}\n{}", moment, scope,
                            to_hex(sha256(bytes_of(canonical)).bytes)));
  request.headers.push_back(
      {"Authorization",
       fmt::format("GOOG4-HMAC-SHA256 Credential={}/{}, SignedHeaders={}, Signature={}",
                   keys.key_id, scope, names, to_hex(bytes_of(signature)))});
}

class GcsProvider final : public Provider {
 public:
  GcsProvider(const CloudSettings& settings, Http& http)
      : settings_(settings),
        url_(fmt::format("{}/{}/", first_of({settings.endpoint, "https://storage.googleapis.com"}),
                         settings.url.bucket)),
        http_(http) {}

  Result<Credentials> look_up_credentials() override {
    return find_google_credentials(settings_.instance_credentials, http_);
  }

  Header only_if_absent() const override { return {"x-goog-if-generation-match", "0"}; }

  Status prepare(HttpRequest& request, const Credentials& keys, Timestamp time) override {
    request.url.insert(0, url_);
    std::vector<Header>& headers = request.headers;
    if (!settings_.payer.empty()) headers.push_back({"x-goog-user-project", settings_.payer});
    if (request.method == "PUT") {
      headers.push_back({"x-goog-hash", checksum_of(request.body)});
      if (!settings_.kms_key.empty())
        headers.push_back({"x-goog-encryption-kms-key-name", settings_.kms_key});
    }
    if (keys.key_id.empty()) {
      headers.push_back({"Authorization", "Bearer " + keys.token});
    } else {
      sign(request, keys, time);
    }
    return {};
  }

 private:
  const CloudSettings settings_;
  const std::string url_;
  Http& http_;
};

}  // namespace

Result<std::unique_ptr<Provider>> gcs_provider(const CloudSettings& settings, Http& http) {
  start_sdk();  // For its CRC-32C and Base64.
  return std::make_unique<GcsProvider>(settings, http);
}

}  // namespace ckptfs::blob
