#pragma once

#include "blob/cloud/http.h"

namespace ckptfs::blob {

// Call before any use of the AWS SDK. It starts no thread and makes no request.
void start_sdk();

// The SDK's requests go through our Http, for its certificates, proxies, bounds and cancellation.
// They do so only from a thread on which an SdkRequests lives; any other fails unsent.
class SdkRequests {
 public:
  enum class Route { usual, past_proxies };

  explicit SdkRequests(Http& http, Route route = Route::usual);
  ~SdkRequests();
  SdkRequests(const SdkRequests&) = delete;
  SdkRequests& operator=(const SdkRequests&) = delete;

  // Sends what is meant for a host whose name starts so to `endpoint`, unless that is empty.
  void divert(std::string host_prefix, std::string endpoint);

  Result<HttpReply> send(HttpRequest request, std::string& body);

  // How the last request ended, which the SDK's providers of credentials do not tell.
  const Status& last() const { return last_; }

 private:
  Http& http_;
  const Route route_;
  std::map<std::string, std::string> diversions_;
  Status last_;
};

}  // namespace ckptfs::blob
