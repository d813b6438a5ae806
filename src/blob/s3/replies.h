#pragma once

#include "http.h"

// Parsing of S3's replies.
namespace ckptfs::blob {

// The error for a failed request. Its message gives the cause and the remedy.
Error error_of(const HttpReply& reply, std::string_view body);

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
