#include "sdk.h"

#include <aws/core/Aws.h>
#include <aws/core/http/HttpClient.h>
#include <aws/core/http/standard/StandardHttpRequest.h>
#include <aws/core/http/standard/StandardHttpResponse.h>
#include <aws/core/internal/AWSHttpResourceClient.h>

#include <iterator>

#include "blob/cloud/text.h"

namespace ckptfs::blob {
namespace {

namespace sdk = Aws::Http;

thread_local SdkRequests* requests_of_this_thread = nullptr;

Status status_of(const HttpReply& reply) {
  if (reply.status == 200) return {};
  return fail(reply.status >= 500 || reply.status == 429 ? Errc::unavailable : Errc::denied,
              "its server answered {}", reply.status);
}

class Client final : public sdk::HttpClient {
 public:
  std::shared_ptr<sdk::HttpResponse> MakeRequest(
      const std::shared_ptr<sdk::HttpRequest>& theirs,
      Aws::Utils::RateLimits::RateLimiterInterface* /*reads*/,
      Aws::Utils::RateLimits::RateLimiterInterface* /*writes*/) const override {
    std::string content;
    if (const auto& stream = theirs->GetContentBody()) {
      stream->clear();
      content.assign(std::istreambuf_iterator<char>(stream->seekg(0)), {});
    }
    HttpRequest ours{sdk::HttpMethodMapper::GetNameForHttpMethod(theirs->GetMethod()),
                     theirs->GetURIString(),
                     {},
                     bytes_of(content)};
    for (const auto& [name, value] : theirs->GetHeaders()) ours.headers.push_back({name, value});

    std::string body;
    const Result<HttpReply> reply = requests_of_this_thread != nullptr
                                        ? requests_of_this_thread->send(std::move(ours), body)
                                        : fail(Errc::denied, "no request was expected");
    auto response = std::make_shared<sdk::Standard::StandardHttpResponse>(theirs);
    if (!reply) {
      response->SetClientErrorType(Aws::Client::CoreErrors::NETWORK_CONNECTION);
      return response;
    }
    response->SetResponseCode(static_cast<sdk::HttpResponseCode>(reply->status));
    for (const auto& [name, value] : reply->headers) response->AddHeader(name, value);
    response->GetResponseBody() << body;
    return response;
  }
};

class Factory final : public sdk::HttpClientFactory {
 public:
  std::shared_ptr<sdk::HttpClient> CreateHttpClient(
      const Aws::Client::ClientConfiguration& /*configuration*/) const override {
    return std::make_shared<Client>();
  }

  std::shared_ptr<sdk::HttpRequest> CreateHttpRequest(
      const Aws::String& uri, sdk::HttpMethod method,
      const Aws::IOStreamFactory& streams) const override {
    return CreateHttpRequest(sdk::URI(uri), method, streams);
  }

  std::shared_ptr<sdk::HttpRequest> CreateHttpRequest(
      const sdk::URI& uri, sdk::HttpMethod method,
      const Aws::IOStreamFactory& streams) const override {
    auto request = std::make_shared<sdk::Standard::StandardHttpRequest>(uri, method);
    request->SetResponseStreamFactory(streams);
    return request;
  }
};

}  // namespace

void start_sdk() {
  [[maybe_unused]] static const bool started = [] {
    Aws::SDKOptions options;
    options.httpOptions.httpClientFactory_create_fn = [] { return std::make_shared<Factory>(); };
    // These serve the SDK's own sockets, and would start threads and read certificates.
    options.ioOptions.clientBootstrap_create_fn = [] { return nullptr; };
    options.ioOptions.tlsConnectionOptions_create_fn = [] { return nullptr; };
    Aws::InitAPI(options);
    // With this client, each default configuration would ask the metadata address for a region.
    Aws::Internal::CleanupEC2MetadataClient();
    return true;
  }();
}

SdkRequests::SdkRequests(Http& http, Route route) : http_(http), route_(route) {
  CHECK(requests_of_this_thread == nullptr);
  requests_of_this_thread = this;
}

SdkRequests::~SdkRequests() { requests_of_this_thread = nullptr; }

void SdkRequests::divert(std::string host_prefix, std::string endpoint) {
  while (endpoint.ends_with('/')) endpoint.pop_back();
  if (!endpoint.empty()) diversions_[std::move(host_prefix)] = std::move(endpoint);
}

Result<HttpReply> SdkRequests::send(HttpRequest request, std::string& body) {
  request.past_proxies = route_ == Route::past_proxies;
  for (const auto& [host_prefix, endpoint] : diversions_) {
    const UrlParts parts(request.url);
    if (!parts.host.starts_with(host_prefix)) continue;
    request.url = endpoint + std::string(parts.target);
    std::erase_if(request.headers, [](const Header& header) { return header.name == "host"; });
  }
  const bool is_sound = std::ranges::all_of(request.headers, fits_a_header, &Header::value);
  Result<HttpReply> reply =
      is_sound ? http_.send(request, body)
               : fail(Errc::denied, "a token has a line break or another stray byte in it");
  last_ = reply ? status_of(*reply) : Failure(reply.error());
  return reply;
}

}  // namespace ckptfs::blob
