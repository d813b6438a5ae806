#include "credentials.h"

#include <algorithm>
#include <ctime>
#include <nlohmann/json.hpp>

#include "ckptfs/base/disk.h"
#include "shell.h"

namespace ckptfs::blob {
namespace {

constexpr double kRenewalSeconds = 300;  // Renew this long before expiry.
constexpr std::chrono::seconds kBetweenLooks{1};
constexpr std::chrono::seconds kProcessTimeout{60};
constexpr size_t kMaxTextSize = 64 * kKiB;

// Printable ASCII only: other bytes could inject an HTTP header.
bool fits_a_header(std::string_view text) {
  return std::ranges::all_of(text, [](char letter) { return letter >= ' ' && letter <= '~'; });
}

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

// As in the AWS tools: over plain HTTP, a container's token may go only to the container's host.
bool may_hold_credentials(std::string_view url) {
  if (url.starts_with("https://")) return true;
  if (!url.starts_with("http://") || url.find('@') != std::string_view::npos) return false;
  url.remove_prefix(7);
  const auto host =
      url.substr(0, url.starts_with('[') ? url.find(']') + 1 : url.find_first_of(":/"));
  return host == "127.0.0.1" || host == "localhost" || host == "[::1]" || host == "169.254.170.2" ||
         host == "169.254.170.23" || host == "[fd00:ec2::23]";
}

std::string first_line(const std::string& text) {
  return text.substr(0, text.find_first_of("\r\n"));
}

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

Result<Credentials> CredentialSource::get() {
  std::optional<double> seconds_left;
  {
    Lock lock(mutex_);
    if (current_ && !current_->expiry) return *current_;
    if (current_) {
      seconds_left = seconds_between(wall_time(), *current_->expiry);
      if (*seconds_left > kRenewalSeconds || (*seconds_left > 0 && now() < next_renewal_))
        return *current_;
      next_renewal_ =
          after(std::chrono::seconds(static_cast<int64_t>(std::max(*seconds_left, 0.0) / 4)));
    }
  }
  if (const Status found = refresh(); !found && seconds_left.value_or(0) <= 0) {
    // If the source worked before, treat the failure as transient: the network may be down.
    return fail(seconds_left ? Errc::unavailable : found.error().code, "{}", found.error().message);
  }
  Lock lock(mutex_);
  return *current_;
}

bool CredentialSource::replace(const Credentials& refused) {
  (void)refresh();
  Lock lock(mutex_);
  return current_ != refused;
}

Status CredentialSource::refresh() {
  Lock one_at_a_time(looking_);
  if (now() < next_look_) return last_look_;
  Result<Credentials> found = look_up();
  if (found && !fits_a_header(found->key_id + found->secret + found->token)) {
    found =
        fail(Errc::denied, "the AWS credentials have a line break or another stray byte in them");
  }
  next_look_ = after(kBetweenLooks);
  last_look_ = found ? Status() : Failure(found.error());
  Lock lock(mutex_);
  if (found) current_ = *found;
  return last_look_;
}

Result<Credentials> CredentialSource::look_up() {
  const auto complete = [](const Credentials& keys, const char* where) -> Result<Credentials> {
    if (!keys.key_id.empty() && !keys.secret.empty()) return keys;
    return fail(Errc::denied, "{} has only one of the access key's id and its secret", where);
  };
  Credentials keys{environment("AWS_ACCESS_KEY_ID"), environment("AWS_SECRET_ACCESS_KEY"),
                   environment("AWS_SESSION_TOKEN")};
  if (!(keys.key_id + keys.secret).empty()) return complete(keys, "the environment");

  Profile profile = TRY(files_.read());
  if (profile.contains("role_arn") || profile.contains("sso_role_name")) {
    return fail(Errc::denied,
                "the profile '{0}' uses a role or single sign-on; name another that has "
                "credential_process = aws configure export-credentials --profile {0}",
                files_.name());
  }
  keys = {profile["aws_access_key_id"], profile["aws_secret_access_key"],
          profile["aws_session_token"]};
  if (!(keys.key_id + keys.secret).empty()) return complete(keys, "the AWS profile");
  if (const std::string command = profile["credential_process"]; !command.empty()) {
    const Result<std::string> output = output_of(command, kProcessTimeout, kMaxTextSize);
    if (!output) return fail(Errc::denied, "the credential_process {}", output.error().message);
    return parse_credentials(*output);
  }
  if (!from_instance_) {
    return fail(Errc::denied,
                "no AWS credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, put them in "
                "~/.aws/credentials, or pass --instance-credentials");
  }
  const std::string relative = environment("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
  const std::string full = environment("AWS_CONTAINER_CREDENTIALS_FULL_URI");
  if (!relative.empty()) return ask_container("http://169.254.170.2" + relative);
  return full.empty() ? ask_instance() : ask_container(full);
}

Result<Credentials> CredentialSource::ask_container(const std::string& url) {
  if (!may_hold_credentials(url)) {
    return fail(Errc::denied,
                "AWS_CONTAINER_CREDENTIALS_FULL_URI must use https, or name the container's host");
  }
  std::string token = environment("AWS_CONTAINER_AUTHORIZATION_TOKEN");
  if (const auto path = environment("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"); !path.empty()) {
    const Result<std::string> text = read_small_file(system_disk(), path, kMaxTextSize);
    if (!text) return fail(Errc::denied, "{}", text.error().message);
    token = *text;
  }
  HttpRequest request{"GET", url};
  if (!token.empty()) request.headers = {"Authorization: " + first_line(token)};
  return parse_credentials(TRY(ask(request)));
}

Result<Credentials> CredentialSource::ask_instance() {
  std::string base = environment("AWS_EC2_METADATA_SERVICE_ENDPOINT");
  if (base.empty()) base = "http://169.254.169.254";
  if (base.ends_with('/')) base.pop_back();
  const std::string token =
      TRY(ask({"PUT", base + "/latest/api/token", {"X-aws-ec2-metadata-token-ttl-seconds: 60"}}));
  HttpRequest request{"GET",
                      base + "/latest/meta-data/iam/security-credentials/",
                      {"X-aws-ec2-metadata-token: " + first_line(token)}};
  request.url += first_line(TRY(ask(request)));
  return parse_credentials(TRY(ask(request)));
}

Result<std::string> CredentialSource::ask(HttpRequest request) {
  request.past_proxies = true;
  std::string body;
  const Result<HttpReply> reply = http_.send(request, body);
  if (!reply) {
    return fail(reply.error().code, "cannot get the instance's credentials: {}",
                reply.error().message);
  }
  if (reply->status == 200) return body;
  return fail(reply->status >= 500 || reply->status == 429 ? Errc::unavailable : Errc::denied,
              "the service for the instance's credentials answered {}; has it a role?",
              reply->status);
}

}  // namespace ckptfs::blob
