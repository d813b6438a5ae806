#include "replies.h"

#include <curl/curl.h>

#include <algorithm>
#include <charconv>
#include <pugixml.hpp>

#include "ckptfs/base/units.h"
#include "text.h"

namespace ckptfs::blob {
namespace {

struct Known {
  std::string_view name;
  Errc code;
  std::string_view meaning;
};

// These errors get our own messages: the server's may quote the request, with its token.
constexpr std::array<Known, 19> kKnownErrors = {{
    {"NoSuchKey", Errc::not_found, "there is no such object"},
    {"NoSuchBucket", Errc::invalid, "the bucket does not exist; create it first"},
    {"InvalidBucketName", Errc::invalid, "that is no bucket's name"},
    {"PreconditionFailed", Errc::exists, "the object exists"},
    {"InvalidAccessKeyId", Errc::denied, "the server does not know these credentials"},
    {"SignatureDoesNotMatch", Errc::denied, "the secret key of these credentials is wrong"},
    {"ExpiredToken", Errc::denied, "the credentials have expired"},
    {"InvalidToken", Errc::denied, "the session token of these credentials is wrong"},
    {"InvalidTokenId", Errc::denied, "the session token of these credentials is wrong"},
    {"InvalidSecurity", Errc::denied, "the server does not know these credentials"},
    {"RequestTimeTooSkewed", Errc::denied, "this machine's clock differs from the server's"},
    {"UserProjectMissing", Errc::denied,
     "the requester pays; name the project to bill in CKPTFS_REQUESTER_PAYS"},
    {"InvalidObjectState", Errc::denied, "the object is archived; restore it first"},
    {"RequestTimeout", Errc::unavailable, "the request took too long"},
    {"IncompleteBody", Errc::unavailable, "the upload was cut off"},
    {"BadDigest", Errc::unavailable, "the upload was damaged on its way"},
    {"XAmzContentSHA256Mismatch", Errc::unavailable, "the upload was damaged on its way"},
    {"ConditionalRequestConflict", Errc::unavailable, "another request wrote the object just then"},
    {"OperationAborted", Errc::unavailable, "another request was in the way"},
}};

constexpr std::string_view kS3Rights =
    "these credentials need s3:GetObject and s3:ListBucket, to write also s3:PutObject and "
    "s3:DeleteObject, and the use of any KMS key; a bucket may also demand CKPTFS_SSE or "
    "CKPTFS_REQUESTER_PAYS";
constexpr std::string_view kGcsRights =
    "these credentials need the role roles/storage.objectViewer, or to write "
    "roles/storage.objectUser; an instance also needs a scope that allows it";

std::string header(const HttpReply& reply, const std::string& name) {
  const auto found = reply.headers.find(name);
  return found == reply.headers.end() ? "" : found->second;
}

std::string shortened(std::string_view text) { return printable(text.substr(0, 200)); }

}  // namespace

Refusal parse_refusal(const HttpReply& reply, std::string_view body) {
  pugi::xml_document document;
  document.load_buffer(body.data(), body.size());
  const pugi::xml_node error = document.child("Error");
  Refusal refusal{reply.status, shortened(error.child_value("Code")),
                  shortened(error.child_value("Message"))};
  if (reply.status / 100 == 3 || refusal.name == "AuthorizationHeaderMalformed" ||
      refusal.name == "IllegalLocationConstraintException") {
    const std::string region =
        first_of({error.child_value("Region"), header(reply, "x-amz-bucket-region")});
    // The region becomes part of a host's name.
    if (is_plain_name(region) && region.find('.') == std::string::npos && region.size() <= 64)
      refusal.region = region;
  }
  if (const time_t date = curl_getdate(header(reply, "date").c_str(), nullptr); date > 0)
    refusal.server_time = Timestamp{date};
  return refusal;
}

Error error_of(const Refusal& refusal, Scheme scheme) {
  const std::string& name = refusal.name;
  const long status = refusal.status;
  const auto described = [&](Errc code, std::string_view meaning) {
    return Error{code, fmt::format("{} ({}{}{})", meaning, status, name.empty() ? "" : " ", name)};
  };

  const auto* known = std::ranges::find(kKnownErrors, name, &Known::name);
  if (known != kKnownErrors.end()) return described(known->code, known->meaning);
  if (name == "AccessDenied")
    return described(Errc::denied, scheme == Scheme::gs ? kGcsRights : kS3Rights);
  if (status == 401) return described(Errc::denied, "the server does not accept these credentials");
  if (!refusal.region.empty()) {
    return described(Errc::invalid, fmt::format("the bucket is in the region {}, which this "
                                                "endpoint does not serve",
                                                refusal.region));
  }
  const bool passing = (status >= 500 && status != 501) || status == 429 || status == 408;
  const Errc code = passing ? Errc::unavailable : status == 412 ? Errc::exists : Errc::io;
  return described(code, refusal.words.empty() ? "the server refused" : refusal.words);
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
