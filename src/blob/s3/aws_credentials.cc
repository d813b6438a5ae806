#include "aws_credentials.h"

#include <aws/core/auth/GeneralHTTPCredentialsProvider.h>
#include <aws/core/auth/SSOCredentialsProvider.h>
#include <aws/core/client/DefaultRetryStrategy.h>
#include <aws/core/config/ConfigAndCredentialsCacheManager.h>
#include <aws/core/internal/AWSHttpResourceClient.h>
#include <aws/sts/STSClient.h>
#include <aws/sts/model/AssumeRoleRequest.h>
#include <aws/sts/model/AssumeRoleWithWebIdentityRequest.h>

#include <charconv>
#include <ctime>
#include <nlohmann/json.hpp>

#include "blob/cloud/text.h"
#include "ckptfs/base/disk.h"
#include "ckptfs/base/units.h"
#include "profile.h"
#include "sdk.h"
#include "shell.h"

namespace ckptfs::blob {
namespace {

constexpr std::chrono::seconds kProcessTimeout{60};
constexpr size_t kMaxTextSize = 64 * kKiB;
constexpr int kMaxRolesInAChain = 8;

// RFC 3339.
std::optional<Timestamp> parse_time(const std::string& text) {
  std::tm fields{};
  const char* rest = ::strptime(text.c_str(), "%Y-%m-%dT%H:%M:%S", &fields);
  if (rest == nullptr) return std::nullopt;
  while (*rest == '.' || (*rest >= '0' && *rest <= '9')) ++rest;
  if (*rest != 0 && ::strptime(rest, "%z", &fields) == nullptr) return std::nullopt;
  const long offset = fields.tm_gmtoff;
  return Timestamp{::timegm(&fields) - offset};
}

Result<Credentials> complete(const Credentials& keys, const char* where) {
  if (!keys.key_id.empty() && !keys.secret.empty()) return keys;
  return fail(Errc::denied, "{} has only one of the access key's id and its secret", where);
}

bool has_any(const Credentials& keys) { return !keys.key_id.empty() || !keys.secret.empty(); }

Credentials keys_in_environment() {
  return {environment("AWS_ACCESS_KEY_ID"), environment("AWS_SECRET_ACCESS_KEY"),
          environment("AWS_SESSION_TOKEN")};
}

Credentials keys_in(const Profile& profile) {
  return {profile["aws_access_key_id"], profile["aws_secret_access_key"],
          profile["aws_session_token"]};
}

Credentials keys_of(const Aws::Auth::AWSCredentials& keys) {
  return {keys.GetAWSAccessKeyId(), keys.GetAWSSecretKey(), keys.GetSessionToken(),
          Timestamp{keys.GetExpiration().Seconds()}};
}

Result<std::string> read_token(const std::string& path) {
  const Result<std::string> text = read_small_file(system_disk(), path, kMaxTextSize);
  if (!text) return fail(Errc::denied, "{}", text.error().message);
  return text->substr(0, text->find_last_not_of("\r\n") + 1);
}

Failure nothing_from(std::string_view source, const SdkRequests& requests, std::string_view hint) {
  const Error cause =
      requests.last() ? Error{Errc::denied, "it gave none"} : requests.last().error();
  return fail(cause.code, "no credentials from {}: {}{}{}", source, cause.message,
              cause.code == Errc::denied ? "; " : "", cause.code == Errc::denied ? hint : "");
}

// Not by the SDK, which waits for ever and takes the program's warnings for part of its output.
Result<Credentials> run_process(const std::string& command) {
  const Result<std::string> output = output_of(command, kProcessTimeout, kMaxTextSize);
  if (!output) return fail(Errc::denied, "the credential_process {}", output.error().message);
  return parse_credentials(*output);
}

class Search {
 public:
  Search(const CloudSettings& settings, Http& http, Profile chosen)
      : settings_(settings), http_(http), chosen_(std::move(chosen)) {}

  Result<Credentials> run() {
    if (auto found = of_profile(chosen_, 0)) return *found;
    if (const std::string path = environment("AWS_WEB_IDENTITY_TOKEN_FILE"); !path.empty()) {
      return web_identity(path,
                          {environment("AWS_ROLE_ARN"), environment("AWS_ROLE_SESSION_NAME")});
    }
    if (settings_.instance_credentials) return of_machine();
    return fail(Errc::denied,
                "no AWS credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, put them in "
                "~/.aws/credentials as key = value, or pass --instance-credentials");
  }

 private:
  struct Role {
    std::string arn;
    std::string session;
    std::string duration;
  };

  // Nothing if the profile names no source. `depth` counts the roles that are waiting for it.
  std::optional<Result<Credentials>> of_profile(const Profile& profile, int depth) {
    const Credentials keys = keys_in(profile);
    // A source profile's keys come before its role, so that a profile can be its own source.
    if (!profile["role_arn"].empty() && (depth == 0 || !has_any(keys)))
      return of_role(profile, depth);
    if (has_any(keys)) return complete(keys, "the AWS profile");
    // `aws configure export-credentials` is often set beside single sign-on, and then goes first.
    if (const std::string command = profile["credential_process"]; !command.empty())
      return run_process(command);
    if (!profile["sso_role_name"].empty()) return single_sign_on(profile);
    return std::nullopt;
  }

  Result<Credentials> of_role(const Profile& profile, int depth) {
    const Role role{profile["role_arn"], profile["role_session_name"], profile["duration_seconds"]};
    if (const std::string path = profile["web_identity_token_file"]; !path.empty())
      return web_identity(path, role);
    if (!profile["mfa_serial"].empty()) {
      return fail(Errc::denied,
                  "the profile '{}' needs an MFA code, for which a mount cannot ask; use a "
                  "credential_process",
                  printable(profile.name()));
    }
    const Credentials source = TRY(source_of_role(profile, depth));
    auto request = TRY(request_for<Aws::STS::Model::AssumeRoleRequest>(role));
    if (const std::string id = profile["external_id"]; !id.empty()) request.SetExternalId(id);
    const SdkRequests requests(http_);
    return keys_of_role(sts({source.key_id, source.secret, source.token})->AssumeRole(request),
                        role, requests);
  }

  Result<Credentials> source_of_role(const Profile& profile, int depth) {
    const auto refuse = [&](std::string_view why) {
      return fail(Errc::denied, "the profile '{}' has a role_arn, but {}",
                  printable(profile.name()), why);
    };
    if (const std::string source = profile["source_profile"]; !source.empty()) {
      if (depth == kMaxRolesInAChain) return refuse("its chain of source_profile has no end");
      if (auto found = of_profile(profile.sibling(source), depth + 1)) return *found;
      return refuse(fmt::format("its source_profile '{}' has no credentials", printable(source)));
    }
    const std::string source = profile["credential_source"];
    if (source == "Environment") {
      if (!has_any(keys_in_environment())) return refuse("the environment has no keys");
      return complete(keys_in_environment(), "the environment");
    }
    if (source != "Ec2InstanceMetadata" && source != "EcsContainer")
      return refuse("no source_profile, known credential_source or web_identity_token_file");
    if (!settings_.instance_credentials)
      return refuse("its credential_source needs --instance-credentials");
    return source == "EcsContainer" ? of_container() : of_instance();
  }

  Result<Credentials> web_identity(const std::string& token_path, const Role& role) {
    if (role.arn.empty())
      return fail(Errc::denied, "AWS_WEB_IDENTITY_TOKEN_FILE needs AWS_ROLE_ARN");
    auto request = TRY(request_for<Aws::STS::Model::AssumeRoleWithWebIdentityRequest>(role));
    request.SetWebIdentityToken(TRY(read_token(token_path)));
    const SdkRequests requests(http_);
    return keys_of_role(sts({})->AssumeRoleWithWebIdentity(request), role, requests);
  }

  template <class Request>
  static Result<Request> request_for(const Role& role) {
    Request request;
    request.SetRoleArn(role.arn);
    request.SetRoleSessionName(first_of({role.session, "ckptfs"}));
    if (role.duration.empty()) return request;
    int seconds = 0;
    const char* const end = role.duration.data() + role.duration.size();
    if (std::from_chars(role.duration.data(), end, seconds).ptr != end || seconds <= 0)
      return fail(Errc::denied, "the profile's duration_seconds is not a number of seconds");
    request.SetDurationSeconds(seconds);
    return request;
  }

  // Only the name of an error is told: its message may quote the request, with its token.
  template <class Outcome>
  static Result<Credentials> keys_of_role(const Outcome& outcome, const Role& role,
                                          const SdkRequests& requests) {
    const auto& keys = outcome.GetResult().GetCredentials();
    if (outcome.IsSuccess() && !keys.GetAccessKeyId().empty()) {
      return Credentials{keys.GetAccessKeyId(), keys.GetSecretAccessKey(), keys.GetSessionToken(),
                         Timestamp{keys.GetExpiration().Seconds()}};
    }
    const std::string name = printable(outcome.GetError().GetExceptionName().substr(0, 200));
    return nothing_from("the role " + printable(role.arn), requests,
                        first_of({name, "is AWS_ENDPOINT_URL_STS right?"}));
  }

  std::unique_ptr<Aws::STS::STSClient> sts(const Aws::Auth::AWSCredentials& keys) const {
    Aws::STS::STSClientConfiguration configuration;
    configuration.region = settings_.region;
    configuration.endpointOverride = chosen_.endpoint_of("sts");
    // One retry, in which the SDK corrects for a wrong clock.
    configuration.retryStrategy = std::make_shared<Aws::Client::DefaultRetryStrategy>(1, 0);
    return std::make_unique<Aws::STS::STSClient>(keys, nullptr, configuration);
  }

  static Aws::Client::ClientConfiguration without_retries() {
    Aws::Client::ClientConfiguration configuration;
    configuration.retryStrategy = std::make_shared<Aws::Client::DefaultRetryStrategy>(0);
    configuration.disableImdsV1 = true;
    return configuration;
  }

  Result<Credentials> single_sign_on(const Profile& profile) {
    Aws::Config::ReloadCachedConfigFile();
    SdkRequests requests(http_);
    requests.divert("portal.sso.", environment("AWS_ENDPOINT_URL_SSO"));
    requests.divert("oidc.", environment("AWS_ENDPOINT_URL_SSO_OIDC"));
    Aws::Auth::SSOCredentialsProvider provider(
        profile.name(), std::make_shared<Aws::Client::ClientConfiguration>(without_retries()));
    if (const auto keys = provider.GetAWSCredentials(); !keys.IsEmpty()) return keys_of(keys);
    return nothing_from("single sign-on", requests,
                        "run aws sso login --profile " + printable(profile.name()));
  }

  Result<Credentials> of_machine() {
    const bool in_container = !environment("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI").empty() ||
                              !environment("AWS_CONTAINER_CREDENTIALS_FULL_URI").empty();
    return in_container ? of_container() : of_instance();
  }

  Result<Credentials> of_container() {
    const std::string path = environment("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
    const std::string token =
        path.empty() ? environment("AWS_CONTAINER_AUTHORIZATION_TOKEN") : TRY(read_token(path));
    const SdkRequests requests(http_, SdkRequests::Route::past_proxies);
    Aws::Auth::GeneralHTTPCredentialsProvider provider(
        environment("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"),
        environment("AWS_CONTAINER_CREDENTIALS_FULL_URI"), token);
    if (!provider.IsValid()) {
      return fail(
          Errc::denied,
          "AWS_CONTAINER_CREDENTIALS_FULL_URI must use https, or name the container's host");
    }
    if (const auto keys = provider.GetAWSCredentials(); !keys.IsEmpty()) return keys_of(keys);
    return nothing_from("the container", requests, "has it a role?");
  }

  Result<Credentials> of_instance() {
    if (::strcasecmp(environment("AWS_EC2_METADATA_DISABLED").c_str(), "true") == 0)
      return fail(Errc::denied, "AWS_EC2_METADATA_DISABLED forbids the instance's credentials");
    std::string endpoint =
        first_of({environment("AWS_EC2_METADATA_SERVICE_ENDPOINT"), "http://169.254.169.254"});
    if (endpoint.ends_with('/')) endpoint.pop_back();
    const SdkRequests requests(http_, SdkRequests::Route::past_proxies);
    const std::string json = Aws::Internal::EC2MetadataClient(without_retries(), endpoint.c_str())
                                 .GetDefaultCredentialsSecurely();
    if (json.empty()) return nothing_from("the instance", requests, "has it a role?");
    return parse_credentials(json);
  }

  const CloudSettings& settings_;
  Http& http_;
  const Profile chosen_;
};

}  // namespace

Result<Credentials> parse_credentials(std::string_view json) {
  const auto fields = nlohmann::json::parse(json, nullptr, /*allow_exceptions=*/false);
  const auto field = [&](const char* name) {
    return fields.contains(name) && fields[name].is_string() ? fields[name].get<std::string>() : "";
  };
  Credentials found{field("AccessKeyId"), field("SecretAccessKey"), field("SessionToken"),
                    parse_time(field("Expiration"))};
  if (found.token.empty()) found.token = field("Token");
  if (found.key_id.empty() || found.secret.empty()) {
    return fail(Errc::denied, "the credentials came without an AccessKeyId and a SecretAccessKey");
  }
  if (!found.expiry && !field("Expiration").empty()) {
    return fail(Errc::denied, "the Expiration of the credentials is no RFC 3339 time");
  }
  return found;
}

Result<Credentials> find_aws_credentials(const CloudSettings& settings, Http& http) {
  const Profile chosen = TRY(Profile::load_chosen());
  const Credentials keys = keys_in_environment();
  if (has_any(keys) && chosen["credential_source"] != "Environment")
    return complete(keys, "the environment");
  return Search(settings, http, chosen).run();
}

}  // namespace ckptfs::blob
