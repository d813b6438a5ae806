#include "ckptfs/blob/s3_bucket.h"

#include <algorithm>

#include "ckptfs/base/hash.h"
#include "credentials.h"
#include "replies.h"

namespace ckptfs::blob {
namespace {

constexpr size_t kMaxListingPageSize = 8 * kMiB;  // 1,000 keys of the greatest length.
constexpr size_t kLongBody = 64 * kKiB;
constexpr int kTriesForAPage = 8;
constexpr size_t kMaxListedNames = 16 << 20;

// Percent-encodes as Signature Version 4 requires.
std::string escaped(std::string_view text, bool keep_slashes) {
  std::string out;
  for (const uint8_t byte : bytes_of(text)) {
    const bool plain = (byte < 128 && std::isalnum(byte) != 0) || byte == '-' || byte == '_' ||
                       byte == '.' || byte == '~' || (byte == '/' && keep_slashes);
    out += plain ? std::string(1, static_cast<char>(byte)) : fmt::format("%{:02X}", byte);
  }
  return out;
}

std::string base_url(const S3Settings& settings) {
  const std::string& bucket = settings.url.bucket;
  if (!settings.endpoint.empty()) return fmt::format("{}/{}/", settings.endpoint, bucket);
  const std::string host = fmt::format("s3.{}.amazonaws.com{}", settings.region,
                                       settings.region.starts_with("cn-") ? ".cn" : "");
  // The certificate covers one extra DNS label; other bucket names need a path-style URL.
  const bool is_label = std::ranges::none_of(
      bucket, [](char letter) { return letter == '.' || letter == '_' || std::isupper(letter); });
  return is_label ? fmt::format("https://{}.{}/", bucket, host)
                  : fmt::format("https://{}/{}/", host, bucket);
}

class S3Bucket final : public Bucket {
 public:
  S3Bucket(const S3Settings& settings, Traffic& traffic, Cancellation& stop)
      : settings_(settings),
        base_url_(base_url(settings)),
        traffic_(traffic),
        stop_(stop),
        http_(settings.ca_bundle, settings.timeout, stop),
        credentials_(http_, settings.instance_credentials) {}

  Status create(const std::string& name, Bytes bytes) override {
    ++traffic_.puts;
    std::string body;
    const Result<HttpReply> reply = send({"PUT", url_of(name), {"If-None-Match: *"}, bytes}, body);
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
    TRY(send({"PUT", url_of(name), {}, bytes}, body));
    return {};
  }

  Status read(const std::string& name, uint64_t offset, size_t limit, std::string& into) override {
    ++traffic_.gets;
    const std::string range = fmt::format("Range: bytes={}-{}", offset, offset + limit - 1);
    HttpReply reply = TRY(send({"GET", url_of(name), {range}, {}, nullptr, false, limit}, into));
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
    HttpReply reply = TRY(send({"GET", url_of(name), {"Range: bytes=0-0"}}, body));
    if (reply.status == kPastTheEnd) return 0;
    return reply.status == 200 ? body.size() : size_in_range(reply.headers["content-range"]);
  }

  Result<std::vector<std::string>> list(const std::string& folder) override {
    const std::string prefix = settings_.url.prefix + folder;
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
    const Result<HttpReply> reply = send({"DELETE", url_of(name)}, body);
    return reply || reply.is(Errc::not_found) ? Status() : Failure(reply.error());
  }

 private:
  static constexpr long kPastTheEnd = 416;

  std::string url_of(const std::string& name) const {
    return base_url_ + escaped(settings_.url.prefix + name, true);
  }

  Result<ListingPage> list_page(const std::string& prefix, const std::string& token) {
    ++traffic_.lists;
    const std::string url =
        fmt::format("{}?{}list-type=2&prefix={}", base_url_,
                    token.empty() ? "" : "continuation-token=" + escaped(token, false) + "&",
                    escaped(prefix, false));
    std::string body;
    TRY(send({"GET", url, {}, {}, nullptr, false, kMaxListingPageSize}, body));
    Result<ListingPage> page = parse_listing(body);
    return page ? page : located(page.error());
  }

  Failure located(const Error& error) const {
    return fail(error.code, "{}: {}", settings_.url.text(), error.message);
  }

  Result<HttpReply> send(HttpRequest request, std::string& body) {
    // libcurl does not hash a streamed body. The server verifies the body against this header.
    request.headers.push_back("x-amz-content-sha256: " + to_hex(sha256(request.body).bytes));
    for (bool first = true;; first = false) {
      const Result<Credentials> keys = credentials_.get();
      if (!keys) return located(keys.error());
      const Signing signing{settings_.region, keys->key_id, keys->secret};
      HttpRequest attempt = request;
      attempt.signing = &signing;
      if (!keys->token.empty()) attempt.headers.push_back("x-amz-security-token: " + keys->token);
      Result<HttpReply> reply = http_.send(attempt, body);
      if (!reply) return located(reply.error());
      if (reply->status / 100 == 2 || (reply->status == kPastTheEnd && request.method == "GET")) {
        return reply;
      }
      const Error error = error_of(*reply, body);
      if (error.code != Errc::denied || !first || !credentials_.replace(*keys))
        return located(error);
    }
  }

  const S3Settings settings_;
  const std::string base_url_;
  Traffic& traffic_;
  Cancellation& stop_;
  Http http_;
  CredentialSource credentials_;
};

}  // namespace

std::unique_ptr<Bucket> s3_bucket(const S3Settings& settings, Traffic& traffic,
                                  Cancellation& stop) {
  return std::make_unique<S3Bucket>(settings, traffic, stop);
}

}  // namespace ckptfs::blob
