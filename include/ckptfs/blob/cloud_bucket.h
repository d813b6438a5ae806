#pragma once

#include <functional>

#include "ckptfs/blob/bucket.h"
#include "ckptfs/blob/cloud_url.h"

// Buckets in S3, in the servers that imitate it, and in Google Cloud Storage.
namespace ckptfs::blob {

struct CloudSettings {
  CloudUrl url;
  std::string endpoint;  // Empty for the cloud's own.
  std::string region;    // Only S3 has one.
  bool instance_credentials = false;
  std::string server_encryption;  // S3's name for the method; empty for the bucket's default.
  std::string kms_key;            // The name of a key that the cloud keeps, never the key itself.
  std::string payer;              // If the requester pays: "true", or for Google the project.
  std::string ca_bundle;
  // An attempt is abandoned once its transfer has stalled for this long.
  std::chrono::seconds timeout{20};
};

// Overrides `settings` with the environment and, for S3, ~/.aws.
Result<CloudSettings> with_user_configuration(CloudSettings settings);

// Counts requests, including retries, and the bytes of their bodies.
struct Traffic {
  std::atomic<uint64_t> puts = 0;
  std::atomic<uint64_t> gets = 0;
  std::atomic<uint64_t> lists = 0;
  std::atomic<uint64_t> deletes = 0;
  std::atomic<uint64_t> sent_bytes = 0;
  std::atomic<uint64_t> received_bytes = 0;
};

class CloudBucket : public Bucket {
 public:
  // As create(), but calls `pause` when all but the last byte are on their way.
  virtual Status create_with_pause(const std::string& name, Bytes bytes,
                                   const std::function<void()>& pause) = 0;
};

// Makes no request yet, and looks for credentials only when it does.
Result<std::unique_ptr<CloudBucket>> cloud_bucket(const CloudSettings& settings, Traffic& traffic,
                                                  Cancellation& stop);

// Creates one object twice at once, and returns how many of the two succeeded. Both do on a server
// that tests the condition when an upload begins, and not again when it ends.
int race_to_create(CloudBucket& bucket, const std::string& name);

}  // namespace ckptfs::blob
