#pragma once

#include "ckptfs/blob/bucket.h"

namespace ckptfs::blob {

struct S3Url {
  std::string bucket;
  std::string prefix;  // Empty, or ending in a slash.

  static Result<S3Url> parse(std::string_view text);
  std::string text() const;
};

struct S3Settings {
  S3Url url;
  std::string endpoint;  // Empty for AWS.
  std::string region;
  bool instance_credentials = false;
  std::string ca_bundle;
  // An attempt is abandoned once its transfer has stalled for this long.
  std::chrono::seconds timeout{20};
};

// Overrides `settings` with the AWS environment variables and ~/.aws.
Result<S3Settings> with_aws_configuration(S3Settings settings);

// Counts requests, including retries, and the bytes of their bodies.
struct Traffic {
  std::atomic<uint64_t> puts = 0;
  std::atomic<uint64_t> gets = 0;
  std::atomic<uint64_t> lists = 0;
  std::atomic<uint64_t> deletes = 0;
  std::atomic<uint64_t> sent_bytes = 0;
  std::atomic<uint64_t> received_bytes = 0;
};

// Makes no request yet, and looks for credentials only when it does.
std::unique_ptr<Bucket> s3_bucket(const S3Settings& settings, Traffic& traffic, Cancellation& stop);

}  // namespace ckptfs::blob
