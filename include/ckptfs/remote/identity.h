#pragma once

#include "ckptfs/base/disk.h"
#include "ckptfs/blob/cloud_bucket.h"

// The two small JSON records that tie a store to its bucket. Neither holds a secret.
namespace ckptfs::remote {

constexpr const char* kIdentityName = "ckptfs.json";
constexpr size_t kMaxIdentitySize = 64 * kKiB;

// Stored in the bucket: which store the prefix holds.
struct StoreIdentity {
  std::string id;               // Random. Also the salt of the store's keys.
  std::string key_fingerprint;  // Empty if the store is not encrypted.
  bool shared = false;          // The records are in a database; the bucket has only packs.

  bool operator==(const StoreIdentity&) const = default;
};

std::string encode_identity(const StoreIdentity& identity);
Result<StoreIdentity> decode_identity(std::string_view text);

// Stored in the store's folder: where its bucket is.
struct BucketConfig {
  blob::CloudSettings cloud;
  std::string key_file;
  StoreIdentity identity;
  std::string folder;    // In place of `cloud`, for a shared store.
  std::string database;  // Of a shared store, as libpq's keywords and values.

  // A bucket's URL, or the absolute path of a folder.
  static Result<BucketConfig> to(const std::string& location);
  std::string location() const { return folder.empty() ? cloud.url.text() : folder; }
  std::string database_settings() const { return database.empty() ? "postgres://" : database; }
};

Status save_config(Disk& disk, const std::string& path, const BucketConfig& config);
Result<BucketConfig> decode_config(std::string_view text);
Result<BucketConfig> load_config(Disk& disk, const std::string& path);

}  // namespace ckptfs::remote
