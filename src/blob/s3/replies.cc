#include "replies.h"

#include <curl/curl.h>

#include <algorithm>
#include <charconv>
#include <pugixml.hpp>

#include "ckptfs/base/clock.h"
#include "ckptfs/base/units.h"

namespace ckptfs::blob {
namespace {

struct Known {
  std::string_view name;
  Errc code;
  std::string_view meaning;
};

// These errors get our own messages: the server's may quote the request, with its token.
constexpr std::array<Known, 17> kKnownErrors = {{
    {"NoSuchKey", Errc::not_found, "there is no such object"},
    {"NoSuchBucket", Errc::invalid, "the bucket does not exist; create it first"},
    {"InvalidBucketName", Errc::invalid, "that is no bucket's name"},
    {"PreconditionFailed", Errc::exists, "the object exists"},
    {"InvalidAccessKeyId", Errc::denied, "the server does not know these credentials"},
    {"SignatureDoesNotMatch", Errc::denied, "the secret key of these credentials is wrong"},
    {"ExpiredToken", Errc::denied, "the credentials have expired"},
    {"InvalidToken", Errc::denied, "the session token of these credentials is wrong"},
    {"InvalidTokenId", Errc::denied, "the session token of these credentials is wrong"},
    {"AccessDenied", Errc::denied,
     "these credentials need s3:GetObject, s3:PutObject, s3:DeleteObject and s3:ListBucket, and "
     "the use of any KMS key of the bucket"},
    {"InvalidObjectState", Errc::denied, "the object is archived; restore it first"},
    {"RequestTimeout", Errc::unavailable, "the request took too long"},
    {"IncompleteBody", Errc::unavailable, "the upload was cut off"},
    {"BadDigest", Errc::unavailable, "the upload was damaged on its way"},
    {"XAmzContentSHA256Mismatch", Errc::unavailable, "the upload was damaged on its way"},
    {"ConditionalRequestConflict", Errc::unavailable, "another request wrote the object just then"},
    {"OperationAborted", Errc::unavailable, "another request was in the way"},
}};

std::string header(const HttpReply& reply, const std::string& name) {
  const auto found = reply.headers.find(name);
  return found == reply.headers.end() ? "" : found->second;
}

std::string shortened(std::string_view text) { return printable(text.substr(0, 200)); }

std::string describe_skew(const HttpReply& reply) {
  const time_t theirs = curl_getdate(header(reply, "date").c_str(), nullptr);
  const int64_t ahead = wall_time().seconds - theirs;
  if (theirs < 0 || std::abs(ahead) < 60) return "this machine's clock differs from the server's";
  return fmt::format("this machine's clock is {} minutes {} the server's",
                     (std::abs(ahead) + 30) / 60, ahead > 0 ? "ahead of" : "behind");
}

}  // namespace

Error error_of(const HttpReply& reply, std::string_view body) {
  pugi::xml_document document;
  document.load_buffer(body.data(), body.size());
  const pugi::xml_node error = document.child("Error");
  const std::string name = shortened(error.child_value("Code"));
  const auto described = [&](Errc code, std::string_view meaning) {
    return Error{code,
                 fmt::format("{} ({}{}{})", meaning, reply.status, name.empty() ? "" : " ", name)};
  };

  const auto* known = std::ranges::find(kKnownErrors, name, &Known::name);
  if (known != kKnownErrors.end()) return described(known->code, known->meaning);
  if (name == "RequestTimeTooSkewed") {
    return described(Errc::denied, describe_skew(reply) + "; set it right");
  }
  std::string region = error.child_value("Region");
  if (region.empty()) region = header(reply, "x-amz-bucket-region");
  if (!region.empty() && (reply.status / 100 == 3 || name == "AuthorizationHeaderMalformed")) {
    return described(Errc::invalid,
                     "the bucket is in another region; set AWS_REGION=" + shortened(region));
  }
  const std::string words = shortened(error.child_value("Message"));
  const bool passing =
      (reply.status >= 500 && reply.status != 501) || reply.status == 429 || reply.status == 408;
  const Errc code = passing ? Errc::unavailable : reply.status == 412 ? Errc::exists : Errc::io;
  return described(code, words.empty() ? "the server refused" : words);
}

Result<ListingPage> parse_listing(std::string_view body) {
  pugi::xml_document document;
  const bool parsed = document.load_buffer(body.data(), body.size());
  const pugi::xml_node result = document.child("ListBucketResult");
  if (!parsed || !result) return fail(Errc::unavailable, "the server's listing makes no sense");
  ListingPage page;
  for (const pugi::xml_node object : result.children("Contents")) {
    page.keys.emplace_back(object.child_value("Key"));
  }
  if (!result.child("IsTruncated").text().as_bool()) return page;
  page.next_token = result.child_value("NextContinuationToken");
  if (page.next_token.empty()) return fail(Errc::io, "the server's listing cannot be continued");
  return page;
}

uint64_t size_in_range(std::string_view content_range) {
  const std::string_view digits = content_range.substr(content_range.find('/') + 1);
  uint64_t size = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), size);
  return size;
}

Result<uint64_t> length_of_range(std::string_view content_range, uint64_t offset, uint64_t limit) {
  const uint64_t size = size_in_range(content_range);
  const uint64_t length = std::min(limit, size - std::min(size, offset));
  if (content_range == fmt::format("bytes {}-{}/{}", offset, offset + length - 1, size))
    return length;
  return fail(Errc::io, "the server sent other bytes than were asked for");
}

}  // namespace ckptfs::blob
