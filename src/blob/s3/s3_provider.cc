#include "s3_provider.h"

#include <aws/crt/auth/Credentials.h>
#include <aws/crt/auth/Sigv4Signing.h>
#include <aws/crt/http/HttpRequestResponse.h>
#include <aws/s3/S3EndpointProvider.h>

#include <algorithm>
#include <array>

#include "aws_credentials.h"
#include "blob/cloud/text.h"
#include "ckptfs/base/hash.h"
#include "ckptfs/base/units.h"
#include "profile.h"

namespace ckptfs::blob {
namespace {

namespace crt = Aws::Crt;

// How CoreWeave, Alibaba and Tencent refuse a bucket's name in the path.
constexpr std::array<std::string_view, 3> kDemandsForVirtualHosts = {
    "PathStyleRequestNotAllowed", "SecondLevelDomainForbidden", "PathStyleDomainForbidden"};

struct Route {
  std::string region;
  bool path_style = false;
  bool fips = false;
  bool dual_stack = false;

  bool operator==(const Route&) const = default;
};

struct Address {
  std::string url;  // Of the bucket, ending in a slash.
  std::string signing_region;
  std::string signing_name;
};

Result<Address> resolve(const CloudSettings& settings, const Route& route) {
  Aws::Endpoint::EndpointParameters parameters = {
      {"Bucket", settings.url.bucket},      {"Region", route.region},
      {"ForcePathStyle", route.path_style}, {"UseFIPS", route.fips},
      {"UseDualStack", route.dual_stack},   {"DisableS3ExpressSessionAuth", true}};
  if (!settings.endpoint.empty()) parameters.emplace_back("Endpoint", settings.endpoint);
  const auto outcome = Aws::S3::Endpoint::S3EndpointProvider().ResolveEndpoint(parameters);
  if (!outcome.IsSuccess()) {
    return fail(Errc::invalid, "{} has no address: {}", settings.url.text(),
                printable(outcome.GetError().GetMessage()));
  }
  Address address{outcome.GetResult().GetURL(), route.region, "s3"};
  if (!address.url.ends_with('/')) address.url += '/';
  if (const auto& attributes = outcome.GetResult().GetAttributes()) {
    const auto& scheme = attributes->authScheme;
    if (scheme.GetSigningRegion()) address.signing_region = *scheme.GetSigningRegion();
    if (scheme.GetSigningName()) address.signing_name = *scheme.GetSigningName();
  }
  return address;
}

crt::ByteCursor cursor_of(std::string_view text) {
  return crt::ByteCursorFromArray(bytes_of(text).data(), text.size());
}

std::string string_of(crt::ByteCursor cursor) {
  return std::string(text_of(Bytes(cursor.ptr, cursor.len)));
}

Status sign(HttpRequest& request, const Address& address, const Credentials& keys, Timestamp time) {
  const UrlParts parts(request.url);
  const auto message = std::make_shared<crt::Http::HttpRequest>();
  message->SetMethod(cursor_of(request.method));
  message->SetPath(cursor_of(parts.target));
  message->AddHeader({cursor_of("Host"), cursor_of(parts.host)});
  for (const Header& header : request.headers)
    message->AddHeader({cursor_of(header.name), cursor_of(header.value)});

  crt::Auth::AwsSigningConfig config;
  config.SetRegion(crt::String(address.signing_region));
  config.SetService(crt::String(address.signing_name));
  config.SetSigningTimepoint(crt::DateTime(static_cast<uint64_t>(time.seconds) * 1000));
  config.SetUseDoubleUriEncode(false);
  config.SetShouldNormalizeUriPath(false);
  // The server checks the body against this hash.
  config.SetSignedBodyValue(crt::String(to_hex(sha256(request.body).bytes)));
  config.SetSignedBodyHeader(crt::Auth::SignedBodyHeaderType::XAmzContentSha256);
  config.SetCredentials(std::make_shared<crt::Auth::Credentials>(
      cursor_of(keys.key_id), cursor_of(keys.secret), cursor_of(keys.token), UINT64_MAX));
  bool is_signed = false;  // Given the credentials themselves, the signer calls back at once.
  crt::Auth::Sigv4HttpRequestSigner().SignRequest(
      message, config, [&](const auto& /*message*/, int error) { is_signed = error == 0; });
  if (!is_signed) return fail(Errc::invalid, "the request cannot be signed");

  request.headers.clear();
  for (size_t index = 0; const auto header = message->GetHeader(index); ++index)
    request.headers.push_back({string_of(header->name), string_of(header->value)});
  return {};
}

class S3Provider final : public Provider {
 public:
  S3Provider(CloudSettings settings, Http& http, Route route, Address address)
      : settings_(std::move(settings)),
        http_(http),
        route_(std::move(route)),
        address_(std::move(address)) {}

  Result<Credentials> look_up_credentials() override {
    return find_aws_credentials(settings_, http_);
  }

  Header only_if_absent() const override { return {"If-None-Match", "*"}; }

  Status prepare(HttpRequest& request, const Credentials& keys, Timestamp time) override {
    const Address address = current_address();
    request.url.insert(0, address.url);
    std::vector<Header>& headers = request.headers;
    if (!settings_.payer.empty()) headers.push_back({"x-amz-request-payer", "requester"});
    const std::string& key = settings_.kms_key;
    if (request.method == "PUT" && !(settings_.server_encryption.empty() && key.empty())) {
      headers.push_back(
          {"x-amz-server-side-encryption", first_of({settings_.server_encryption, "aws:kms"})});
      if (!key.empty()) headers.push_back({"x-amz-server-side-encryption-aws-kms-key-id", key});
    }
    return sign(request, address, keys, time);
  }

  bool follow(const Refusal& refusal) override {
    const bool wants_host = std::ranges::count(kDemandsForVirtualHosts, refusal.name) != 0;
    if (!wants_host && refusal.region.empty()) return false;
    Lock lock(mutex_);
    Route route = route_;
    route.region = first_of({refusal.region, route.region});
    route.path_style = route.path_style && !wants_host;
    if (route == route_) return true;  // Another request was told first.
    Result<Address> address = resolve(settings_, route);
    if (!address) return false;
    route_ = std::move(route);
    address_ = std::move(*address);
    return true;
  }

 private:
  Address current_address() {
    Lock lock(mutex_);
    return address_;
  }

  const CloudSettings settings_;
  Http& http_;
  Mutex mutex_;
  Route route_ GUARDED_BY(mutex_);
  Address address_ GUARDED_BY(mutex_);
};

}  // namespace

Result<std::unique_ptr<Provider>> s3_provider(const CloudSettings& settings, Http& http) {
  const Profile profile = TRY(Profile::load_chosen());
  const std::string style = first_of({profile.nested("s3", "addressing_style"), "auto"});
  if (style != "auto" && style != "path" && style != "virtual") {
    return fail(Errc::invalid, "addressing_style must be auto, path or virtual, not '{}'",
                printable(style));
  }
  const bool on_aws = settings.endpoint.empty();
  // A server of one's own seldom has a host name for each bucket.
  const Route route{
      settings.region, style == "path" || (style == "auto" && !on_aws),
      on_aws && profile.is_on("AWS_USE_FIPS_ENDPOINT", "use_fips_endpoint"),
      on_aws && profile.is_on("AWS_USE_DUALSTACK_ENDPOINT", "use_dualstack_endpoint")};
  return std::make_unique<S3Provider>(settings, http, route, TRY(resolve(settings, route)));
}

}  // namespace ckptfs::blob
