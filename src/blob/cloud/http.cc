#include "http.h"

#include <curl/curl.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>

namespace ckptfs::blob {
namespace {

constexpr long kBufferSize = 512 * kKiB;
constexpr long kSlowestBytesPerSecond = 1024;
constexpr std::array kUsedHeaders = {"content-range", "date", "x-amz-bucket-region"};

struct Transfer {
  CURL* handle;
  const HttpRequest& request;
  std::string& body;
  Cancellation& stop;
  size_t sent = 0;
  bool too_long = false;
  std::array<char, CURL_ERROR_SIZE> complaint{};
};

size_t on_received(char* bytes, size_t /*one*/, size_t count, Transfer* transfer) {
  const size_t limit = std::max(transfer->request.max_reply, HttpRequest().max_reply);
  std::string& body = transfer->body;
  transfer->too_long = body.size() + count > limit;
  if (transfer->too_long) return 0;
  if (curl_off_t length = 0; body.empty()) {
    curl_easy_getinfo(transfer->handle, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &length);
    if (length > 0) body.reserve(std::min<size_t>(length, limit));
  }
  body.append(bytes, count);
  return count;
}

size_t on_wanted(char* into, size_t /*one*/, size_t room, Transfer* transfer) {
  const Bytes rest = transfer->request.body.subspan(transfer->sent);
  size_t count = std::min(room, rest.size());
  if (const auto& pause = transfer->request.before_last_byte; pause && !rest.empty()) {
    count = std::clamp<size_t>(rest.size() - 1, 1, room);
    if (rest.size() == 1) pause();
  }
  std::copy_n(rest.data(), count, into);
  transfer->sent += count;
  return count;
}

// libcurl rewinds the body when it retries on a connection that the server had closed.
int on_rewind(Transfer* transfer, curl_off_t offset, int /*origin*/) {
  transfer->sent = offset;
  return CURL_SEEKFUNC_OK;
}

int on_progress(Transfer* transfer, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
  return transfer->stop.is_cancelled() ? 1 : 0;
}

void describe(CURL* handle, Transfer& transfer) {
  const HttpRequest& request = transfer.request;
  curl_easy_setopt(handle, CURLOPT_URL, request.url.c_str());
  curl_easy_setopt(handle, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(handle, CURLOPT_HTTP_VERSION, CURL_HTTP_VERSION_1_1);
  curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(handle, CURLOPT_TCP_KEEPALIVE, 1L);
  curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, transfer.complaint.data());
  curl_easy_setopt(handle, CURLOPT_BUFFERSIZE, kBufferSize);
  curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, on_received);
  curl_easy_setopt(handle, CURLOPT_WRITEDATA, &transfer);
  curl_easy_setopt(handle, CURLOPT_NOPROGRESS, 0L);
  curl_easy_setopt(handle, CURLOPT_XFERINFOFUNCTION, on_progress);
  curl_easy_setopt(handle, CURLOPT_XFERINFODATA, &transfer);
  if (request.past_proxies) curl_easy_setopt(handle, CURLOPT_NOPROXY, "*");
  curl_easy_setopt(handle, CURLOPT_CUSTOMREQUEST, request.method.c_str());
  if (request.method == "PUT" || request.method == "POST") {
    curl_easy_setopt(handle, CURLOPT_UPLOAD, 1L);
    curl_easy_setopt(handle, CURLOPT_UPLOAD_BUFFERSIZE, kBufferSize);
    curl_easy_setopt(handle, CURLOPT_INFILESIZE_LARGE,
                     static_cast<curl_off_t>(request.body.size()));
    curl_easy_setopt(handle, CURLOPT_READFUNCTION, on_wanted);
    curl_easy_setopt(handle, CURLOPT_READDATA, &transfer);
    curl_easy_setopt(handle, CURLOPT_SEEKFUNCTION, on_rewind);
    curl_easy_setopt(handle, CURLOPT_SEEKDATA, &transfer);
  }
}

Result<HttpReply> outcome_of(CURLcode code, const Transfer& transfer) {
  const char* cause =
      transfer.complaint[0] != 0 ? transfer.complaint.data() : curl_easy_strerror(code);
  if (transfer.too_long) return fail(Errc::io, "the server's reply is longer than was asked for");
  if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE) {
    return fail(Errc::denied,
                "{}; AWS_CA_BUNDLE, or else SSL_CERT_FILE, names the certificates to trust", cause);
  }
  if (code == CURLE_URL_MALFORMAT) return fail(Errc::invalid, "{}", cause);
  if (code != CURLE_OK) return fail(Errc::unavailable, "{}", cause);
  HttpReply reply;
  curl_easy_getinfo(transfer.handle, CURLINFO_RESPONSE_CODE, &reply.status);
  for (const char* name : kUsedHeaders) {
    curl_header* header = nullptr;
    if (curl_easy_header(transfer.handle, name, 0, CURLH_HEADER, -1, &header) == CURLHE_OK) {
      reply.headers[name] = header->value;
    }
  }
  return reply;
}

}  // namespace

UrlParts::UrlParts(std::string_view url) {
  if (const size_t scheme = url.find("://"); scheme != std::string_view::npos)
    url.remove_prefix(scheme + 3);
  host = url.substr(0, url.find_first_of("/?"));
  target = url.substr(host.size());
}

Http::Http(std::string ca_bundle, std::chrono::seconds timeout, Cancellation& stop)
    : ca_bundle_(std::move(ca_bundle)), timeout_(timeout), stop_(stop) {
  static const CURLcode initialised = curl_global_init(CURL_GLOBAL_DEFAULT);
  CHECK(initialised == CURLE_OK);
}

Http::~Http() {
  for (CURL* handle : idle_) curl_easy_cleanup(handle);
}

void* Http::take_handle() {
  Lock lock(mutex_);
  if (idle_.empty()) idle_.push_back(curl_easy_init());
  CURL* handle = idle_.back();
  idle_.pop_back();
  CHECK(handle != nullptr);
  return handle;
}

Result<HttpReply> Http::send(const HttpRequest& request, std::string& body) {
  if (stop_.is_cancelled()) return fail(Errc::unavailable, "the store is closing");
  body.clear();
  CURL* handle = take_handle();
  Transfer transfer{handle, request, body, stop_};
  describe(handle, transfer);
  curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, static_cast<long>(timeout_.count()));
  curl_easy_setopt(handle, CURLOPT_LOW_SPEED_TIME, static_cast<long>(timeout_.count()));
  curl_easy_setopt(handle, CURLOPT_LOW_SPEED_LIMIT, kSlowestBytesPerSecond);
  // Always set, even to nothing: libcurl's own defaults are those of the machine that built it.
  curl_easy_setopt(handle, CURLOPT_CAINFO,
                   ca_bundle_.empty() ? std::getenv("SSL_CERT_FILE") : ca_bundle_.c_str());
  curl_easy_setopt(handle, CURLOPT_CAPATH,
                   ca_bundle_.empty() ? std::getenv("SSL_CERT_DIR") : nullptr);
  curl_slist* headers = nullptr;
  // Skip "Expect: 100-continue" for short bodies, where it is not worth the round trip.
  if (request.body.size() < kMiB) headers = curl_slist_append(headers, "Expect:");
  for (const Header& header : request.headers)
    headers = curl_slist_append(headers, (header.name + ": " + header.value).c_str());
  curl_easy_setopt(handle, CURLOPT_HTTPHEADER, headers);

  Result<HttpReply> reply = outcome_of(curl_easy_perform(handle), transfer);
  curl_easy_reset(handle);  // Keeps the connection open.
  curl_slist_free_all(headers);
  Lock lock(mutex_);
  idle_.push_back(handle);
  return reply;
}

}  // namespace ckptfs::blob
