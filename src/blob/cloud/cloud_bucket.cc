#include "ckptfs/blob/cloud_bucket.h"

#include <algorithm>

#include "blob/gcs/gcs_provider.h"
#include "blob/s3/s3_provider.h"
#include "text.h"

namespace ckptfs::blob {
namespace {

constexpr size_t kMaxListingPageSize = 8 * kMiB;  // 1,000 keys of the greatest length.
constexpr size_t kLongBody = 64 * kKiB;
constexpr int kTriesForAPage = 8;
constexpr size_t kMaxListedNames = 16 << 20;
// One request may meet a new way of addressing, a new region, a wrong clock and old keys.
constexpr int kMaxCorrections = 4;
constexpr double kToleratedSkewSeconds = 240;  // Servers refuse from 5 or 15 minutes.

class HttpBucket final : public CloudBucket {
 public:
  HttpBucket(const CloudSettings& settings, std::unique_ptr<Http> http,
             std::unique_ptr<Provider> provider, Traffic& traffic, Cancellation& stop)
      : url_(settings.url),
        traffic_(traffic),
        stop_(stop),
        http_(std::move(http)),
        provider_(std::move(provider)),
        credentials_([this] { return provider_->look_up_credentials(); }) {}

  Status create(const std::string& name, Bytes bytes) override {
    return create_with_pause(name, bytes, {});
  }

  Status create_with_pause(const std::string& name, Bytes bytes,
                           const std::function<void()>& pause) override {
    ++traffic_.puts;
    std::string body;
    HttpRequest request{"PUT", path_of(name), {provider_->only_if_absent()}, bytes};
    request.before_last_byte = pause;
    const Result<HttpReply> reply = send(request, body);
    // A server may reject a long body by hanging up, every time, so check if the object exists.
    if (reply.is(Errc::unavailable) && bytes.size() >= kLongBody && read(name, 0, 1, body)) {
      return located({Errc::exists, "the object exists"});
    }
    TRY(reply);
    traffic_.sent_bytes += bytes.size();
    return {};
  }

  Status overwrite(const std::string& name, Bytes bytes) override {
    ++traffic_.puts;
    std::string body;
    TRY(send({"PUT", path_of(name), {}, bytes}, body));
    return {};
  }

  Status read(const std::string& name, uint64_t offset, size_t limit, std::string& into) override {
    ++traffic_.gets;
    const Header range{"Range", fmt::format("bytes={}-{}", offset, offset + limit - 1)};
    HttpReply reply = TRY(send({"GET", path_of(name), {range}, {}, false, limit}, into));
    if (reply.status == kPastTheEnd) into.clear();
    traffic_.received_bytes += into.size();
    if (reply.status == kPastTheEnd ||
        (reply.status == 200 && offset == 0 && into.size() <= limit)) {
      return {};
    }
    const Result<uint64_t> length = length_of_range(reply.headers["content-range"], offset, limit);
    if (!length) return located(length.error());
    if (*length != into.size()) return located({Errc::unavailable, "the reply was cut short"});
    return {};
  }

  // Not by HEAD, whose errors have no body to name their cause.
  Result<uint64_t> size(const std::string& name) override {
    ++traffic_.gets;
    std::string body;
    HttpReply reply = TRY(send({"GET", path_of(name), {{"Range", "bytes=0-0"}}}, body));
    if (reply.status == kPastTheEnd) return 0;
    return reply.status == 200 ? body.size() : size_in_range(reply.headers["content-range"]);
  }

  Result<std::vector<std::string>> list(const std::string& folder) override {
    const std::string prefix = url_.prefix + folder;
    std::vector<std::string> names;
    std::string token;
    do {
      Result<ListingPage> page = list_page(prefix, token);
      // Retry the page here: a long listing might never finish if each failure restarted it.
      Backoff backoff;
      for (int tries = 1; page.is(Errc::unavailable) && !token.empty() && tries < kTriesForAPage &&
                          stop_.sleep(backoff.next());
           ++tries) {
        page = list_page(prefix, token);
      }
      if (!page) return Failure(page.error());
      for (const std::string& key : page->keys) {
        if (key.starts_with(prefix)) names.push_back(key.substr(prefix.size()));
      }
      if (names.size() > kMaxListedNames || (!token.empty() && token == page->next_token)) {
        return located({Errc::io, "the listing has no end"});
      }
      token = page->next_token;
    } while (!token.empty());
    std::ranges::sort(names);  // Directory buckets list in no order.
    return names;
  }

  Status remove(const std::string& name) override {
    ++traffic_.deletes;
    std::string body;
    const Result<HttpReply> reply = send({"DELETE", path_of(name)}, body);
    return reply || reply.is(Errc::not_found) ? Status() : Failure(reply.error());
  }

 private:
  static constexpr long kPastTheEnd = 416;

  std::string path_of(const std::string& name) const { return escaped(url_.prefix + name, true); }

  Result<ListingPage> list_page(const std::string& prefix, const std::string& token) {
    ++traffic_.lists;
    const std::string url = fmt::format(
        "?{}list-type=2&prefix={}",
        token.empty() ? "" : "continuation-token=" + escaped(token) + "&", escaped(prefix));
    std::string body;
    TRY(send({"GET", url, {}, {}, false, kMaxListingPageSize}, body));
    Result<ListingPage> page = parse_listing(body);
    return page ? page : located(page.error());
  }

  Failure located(const Error& error) const {
    return fail(error.code, "{}: {}", url_.text(), error.message);
  }

  Result<HttpReply> send(const HttpRequest& request, std::string& body) {
    bool renewed = false;
    for (int corrections = 0;; ++corrections) {
      const Result<Credentials> keys = credentials_.get();
      if (!keys) return located(keys.error());
      HttpRequest attempt = request;
      const Timestamp time{wall_time().seconds + seconds_behind_};
      if (const Status ready = provider_->prepare(attempt, *keys, time); !ready)
        return located(ready.error());
      Result<HttpReply> reply = http_->send(attempt, body);
      if (!reply) return located(reply.error());
      if (reply->status / 100 == 2 || (reply->status == kPastTheEnd && request.method == "GET")) {
        return reply;
      }
      const Refusal refusal = parse_refusal(*reply, body);
      const Error error = error_of(refusal, url_.scheme);
      if (corrections == kMaxCorrections) return located(error);
      if (provider_->follow(refusal) || correct_clock(refusal, time)) continue;
      if (error.code != Errc::denied || std::exchange(renewed, true) ||
          !credentials_.replace(*keys)) {
        return located(error);
      }
    }
  }

  // Servers name a wrong clock in many ways, so go by the time of the reply.
  bool correct_clock(const Refusal& refusal, Timestamp signed_at) {
    if ((refusal.status != 400 && refusal.status != 403) || !refusal.server_time ||
        std::abs(seconds_between(signed_at, *refusal.server_time)) < kToleratedSkewSeconds) {
      return false;
    }
    seconds_behind_ = refusal.server_time->seconds - wall_time().seconds;
    return true;
  }

  const CloudUrl url_;
  Traffic& traffic_;
  Cancellation& stop_;
  const std::unique_ptr<Http> http_;
  const std::unique_ptr<Provider> provider_;
  CredentialCache credentials_;
  std::atomic<int64_t> seconds_behind_ = 0;  // Of this machine's clock, behind the server's.
};

}  // namespace

Result<std::unique_ptr<CloudBucket>> cloud_bucket(const CloudSettings& settings, Traffic& traffic,
                                                  Cancellation& stop) {
  auto http = std::make_unique<Http>(settings.ca_bundle, settings.timeout, stop);
  std::unique_ptr<Provider> provider =
      TRY(settings.url.scheme == Scheme::gs ? gcs_provider(settings, *http)
                                            : s3_provider(settings, *http));
  return std::make_unique<HttpBucket>(settings, std::move(http), std::move(provider), traffic,
                                      stop);
}

}  // namespace ckptfs::blob
