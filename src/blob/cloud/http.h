#pragma once

#include <functional>
#include <map>

#include "ckptfs/blob/bucket.h"

namespace ckptfs::blob {

struct Header {
  std::string name;
  std::string value;
};

struct HttpRequest {
  std::string method;
  std::string url;  // Escaped.
  std::vector<Header> headers;
  Bytes body;  // Of a PUT or a POST.
  bool past_proxies = false;
  size_t max_reply = 64 * kKiB;  // At least this default, for error replies.
  std::function<void()> before_last_byte;
};

// The parts of an absolute URL, which they point into.
struct UrlParts {
  explicit UrlParts(std::string_view url);

  std::string_view host;    // With its port.
  std::string_view target;  // The path and the query.
};

struct HttpReply {
  long status = 0;
  std::map<std::string, std::string> headers;  // Only kUsedHeaders, by lower-case name.
};

// Keeps connections open between requests, and follows no redirect. Thread-safe.
class Http {
 public:
  Http(std::string ca_bundle, std::chrono::seconds timeout, Cancellation& stop);
  ~Http();

  // Errc::unavailable if no whole reply came.
  Result<HttpReply> send(const HttpRequest& request, std::string& body);

 private:
  void* take_handle();

  const std::string ca_bundle_;
  const std::chrono::seconds timeout_;
  Cancellation& stop_;
  Mutex mutex_;
  std::vector<void*> idle_ GUARDED_BY(mutex_);  // As many as were ever in use at once.
};

}  // namespace ckptfs::blob
