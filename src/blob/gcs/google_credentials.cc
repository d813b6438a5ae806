#include "google_credentials.h"

#include <aws/core/utils/HashingUtils.h>
#include <openssl/evp.h>
#include <openssl/pem.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "blob/cloud/text.h"
#include "blob/s3/sdk.h"
#include "ckptfs/base/disk.h"
#include "ckptfs/base/units.h"

namespace ckptfs::blob {
namespace {

using Json = nlohmann::json;

constexpr size_t kMaxFileSize = 64 * kKiB;
constexpr int64_t kLongestLifeSeconds = 3600;

std::string text_field(const Json& record, const char* name) {
  return record.contains(name) && record[name].is_string() ? record[name].get<std::string>() : "";
}

std::string base64url(std::string_view bytes) {
  start_sdk();
  std::string text = Aws::Utils::HashingUtils::Base64Encode({bytes_of(bytes).data(), bytes.size()});
  std::ranges::replace(text, '+', '-');
  std::ranges::replace(text, '/', '_');
  std::erase(text, '=');
  return text;
}

Result<std::string> rs256(const std::string& pem, std::string_view text) {
  const std::unique_ptr<BIO, decltype(&BIO_free)> source(
      BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), BIO_free);
  // Without this callback, OpenSSL would ask the terminal for an encrypted key's password.
  const auto no_password = [](char*, int, int, void*) { return -1; };
  const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key(
      PEM_read_bio_PrivateKey(source.get(), nullptr, no_password, nullptr), EVP_PKEY_free);
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context(EVP_MD_CTX_new(),
                                                                        EVP_MD_CTX_free);
  std::vector<uint8_t> signature(key ? EVP_PKEY_get_size(key.get()) : 0);
  size_t size = signature.size();
  if (!key || EVP_PKEY_is_a(key.get(), "RSA") != 1 ||
      EVP_DigestSignInit(context.get(), nullptr, EVP_sha256(), nullptr, key.get()) != 1 ||
      EVP_DigestSign(context.get(), signature.data(), &size, bytes_of(text).data(), text.size()) !=
          1) {
    return fail(Errc::denied, "its private_key is no RSA key");
  }
  return std::string(text_of(Bytes(signature).first(size)));
}

Result<std::string> form_of_service_account(const Json& file, const std::string& url) {
  const int64_t time = wall_time().seconds;
  const Json claims = {{"iss", text_field(file, "client_email")},
                       {"scope", "https://www.googleapis.com/auth/devstorage.read_write"},
                       {"aud", url},
                       {"iat", time},
                       {"exp", time + kLongestLifeSeconds}};
  const Json header = {
      {"alg", "RS256"}, {"typ", "JWT"}, {"kid", text_field(file, "private_key_id")}};
  const std::string text = base64url(header.dump()) + "." + base64url(claims.dump());
  return fmt::format("grant_type={}&assertion={}.{}",
                     escaped("urn:ietf:params:oauth:grant-type:jwt-bearer"), text,
                     base64url(TRY(rs256(text_field(file, "private_key"), text))));
}

Result<Credentials> ask(Http& http, const HttpRequest& request, std::string_view source) {
  std::string body;
  const Result<HttpReply> reply = http.send(request, body);
  Result<Credentials> token =
      reply ? parse_token_reply(reply->status, body) : Failure(reply.error());
  if (token) return token;
  return fail(token.error().code, "no credentials from {}: {}", source, token.error().message);
}

Result<Credentials> of_file(Http& http, const std::string& path, std::string_view json) {
  const Result<TokenRequest> wanted = parse_google_file(json);
  if (!wanted)
    return fail(Errc::denied, "no credentials from {}: {}", path, wanted.error().message);
  const Header type{"Content-Type", "application/x-www-form-urlencoded"};
  return ask(http, {"POST", wanted->url, {type}, bytes_of(wanted->form)}, path);
}

Result<Credentials> of_instance(Http& http) {
  const std::string url =
      fmt::format("http://{}/computeMetadata/v1/instance/service-accounts/default/token",
                  first_of({environment("GCE_METADATA_HOST"), "metadata.google.internal"}));
  return ask(http, {"GET", url, {{"Metadata-Flavor", "Google"}}, {}, /*past_proxies=*/true},
             "the instance");
}

}  // namespace

Result<TokenRequest> parse_google_file(std::string_view json) {
  const Json file = Json::parse(json, nullptr, /*allow_exceptions=*/false);
  const std::string type = text_field(file, "type");
  TokenRequest request{
      first_of({text_field(file, "token_uri"), "https://oauth2.googleapis.com/token"})};
  if (type == "service_account") {
    request.form = TRY(form_of_service_account(file, request.url));
  } else if (type == "authorized_user") {
    request.form = "grant_type=refresh_token";
    for (const char* name : {"client_id", "client_secret", "refresh_token"})
      request.form += fmt::format("&{}={}", name, escaped(text_field(file, name)));
  } else if (type.empty()) {
    return fail(Errc::denied, "it is not a JSON file of Google's credentials");
  } else {
    return fail(Errc::denied,
                "its type '{}' is not supported; use a service account's key, gcloud's login or "
                "HMAC keys",
                printable(type.substr(0, 64)));
  }
  return request;
}

Result<Credentials> parse_token_reply(long status, std::string_view json) {
  const Json reply = Json::parse(json, nullptr, /*allow_exceptions=*/false);
  const std::string token = text_field(reply, "access_token");
  if (status == 200 && !token.empty() && reply.contains("expires_in") &&
      reply["expires_in"].is_number_unsigned()) {
    const auto life = std::min<uint64_t>(reply["expires_in"].get<uint64_t>(), kLongestLifeSeconds);
    return Credentials{"", "", token, Timestamp{wall_time().seconds + static_cast<int64_t>(life)}};
  }
  const std::string cause =
      first_of({text_field(reply, "error_description"), text_field(reply, "error"), "no token"});
  return fail(status >= 500 || status == 429 ? Errc::unavailable : Errc::denied,
              "its server answered {}: {}", status, printable(cause.substr(0, 200)));
}

Result<Credentials> find_google_credentials(bool from_instance, Http& http) {
  Credentials keys{environment("GS_ACCESS_KEY_ID"), environment("GS_SECRET_ACCESS_KEY")};
  if (keys.key_id.empty() != keys.secret.empty())
    return fail(Errc::denied, "only one of GS_ACCESS_KEY_ID and GS_SECRET_ACCESS_KEY is set");
  if (!keys.key_id.empty()) return keys;

  const std::string named = environment("GOOGLE_APPLICATION_CREDENTIALS");
  const std::string gcloud =
      first_of({environment("CLOUDSDK_CONFIG"), environment("HOME") + "/.config/gcloud"});
  const std::string path = first_of({named, gcloud + "/application_default_credentials.json"});
  const Result<std::string> json = read_small_file(system_disk(), path, kMaxFileSize);
  if (json) return of_file(http, path, *json);
  if (!named.empty() || !(json.is(Errc::not_found) || json.is(Errc::not_directory)))
    return fail(Errc::denied, "{}", json.error().message);
  if (from_instance) return of_instance(http);
  return fail(
      Errc::denied,
      "no Google credentials: run gcloud auth application-default login, set "
      "GOOGLE_APPLICATION_CREDENTIALS or GS_ACCESS_KEY_ID and GS_SECRET_ACCESS_KEY, or pass "
      "--instance-credentials");
}

}  // namespace ckptfs::blob
