#pragma once

#include "ckptfs/base/disk.h"
#include "ckptfs/blob/s3_bucket.h"

// The two small JSON records that tie a store to its bucket. Neither holds a secret.
namespace ckptfs::remote {

constexpr const char* kLabelName = "ckptfs.json";
constexpr size_t kMaxLabelSize = 64 * kKiB;

// In the bucket: which store the prefix holds.
struct Label {
  std::string id;               // Random, and the salt of its keys.
  std::string key_fingerprint;  // Empty if it is not encrypted.

  bool operator==(const Label&) const = default;
};

std::string encode_label(const Label& label);
Result<Label> decode_label(std::string_view text);

// In the store's folder: where its bucket is.
struct Link {
  blob::S3Settings s3;
  std::string key_file;
  Label label;
};

Status save_link(Disk& disk, const std::string& path, const Link& link);
Result<Link> decode_link(std::string_view text);

}  // namespace ckptfs::remote
