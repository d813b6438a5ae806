#pragma once

#include "http.h"

// What S3's replies say.
namespace ckptfs::blob {

// For a reply that is no success. The message gives the cause, and what to do about it.
Error error_of(const HttpReply& reply, std::string_view body);

struct ListingPage {
  std::vector<std::string> keys;
  std::string next_token;  // Empty on the last.
};
Result<ListingPage> parse_listing(std::string_view body);

// The length that a reply for the bytes from `offset` on must have.
Result<uint64_t> length_of_range(std::string_view content_range, uint64_t offset, uint64_t limit);

}  // namespace ckptfs::blob
