#pragma once

#include <optional>

#include "ckptfs/base/clock.h"
#include "ckptfs/blob/cloud_url.h"
#include "http.h"

// Parsing of the replies of S3, and of Google's XML API.
namespace ckptfs::blob {

// What the server says of a failed request.
struct Refusal {
  long status = 0;
  std::string name;    // Such as NoSuchKey.
  std::string words;   // They may quote the request.
  std::string region;  // Set only if the request should have gone there.
  std::optional<Timestamp> server_time;
};
Refusal parse_refusal(const HttpReply& reply, std::string_view body);

// Its message gives the cause and the remedy.
Error error_of(const Refusal& refusal, Scheme scheme);

struct ListingPage {
  std::vector<std::string> keys;
  std::string next_token;  // Empty on the last page.
};
Result<ListingPage> parse_listing(std::string_view body);

// The object's size in a Content-Range header, or 0.
uint64_t size_in_range(std::string_view content_range);

// Checks a Content-Range header against the request, and returns the body's expected length.
Result<uint64_t> length_of_range(std::string_view content_range, uint64_t offset, uint64_t limit);

}  // namespace ckptfs::blob
