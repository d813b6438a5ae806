#include "ckptfs/remote/identity.h"

#include <array>
#include <nlohmann/json.hpp>

#include "ckptfs/base/format_version.h"
#include "ckptfs/base/hash.h"
#include "ckptfs/base/units.h"

namespace ckptfs::remote {
namespace {

using Json = nlohmann::ordered_json;

constexpr const char* kCipher = "aes-256-gcm";
constexpr const char* kShared = "shared";

// Fields of bucket.json that are left out while empty.
constexpr std::array<std::pair<const char*, std::string blob::CloudSettings::*>, 3> kOptional = {{
    {"server_encryption", &blob::CloudSettings::server_encryption},
    {"kms_key", &blob::CloudSettings::kms_key},
    {"requester_pays", &blob::CloudSettings::payer},
}};

std::string text_field(const Json& record, const char* name) {
  return record.contains(name) && record[name].is_string() ? record[name].get<std::string>() : "";
}

}  // namespace

std::string encode_identity(const StoreIdentity& identity) {
  Json record = {{"format", "ckptfs bucket"},
                 {"version", kFormatVersion},
                 {"needs_release", kFormatRelease},
                 {"required_features", Json::array()},
                 {"id", identity.id}};
  if (identity.shared) record["required_features"].push_back(kShared);
  if (!identity.key_fingerprint.empty()) {
    record["required_features"].push_back(kCipher);
    record["key_fingerprint"] = identity.key_fingerprint;
  }
  return record.dump(2) + "\n";
}

Result<StoreIdentity> decode_identity(std::string_view text) {
  const auto damaged = [] {
    return fail(Errc::corrupt, "the bucket's {} is damaged", kIdentityName);
  };
  Json record = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  StoreIdentity identity{text_field(record, "id"), text_field(record, "key_fingerprint")};
  if (text_field(record, "format") != "ckptfs bucket" || !record["version"].is_number_unsigned()) {
    return damaged();
  }
  if (record["version"] > kFormatVersion) {
    const std::string release = text_field(record, "needs_release");
    return fail(Errc::unsupported, "the bucket has the newer format version {}; upgrade ckptfs{}",
                record["version"].get<uint64_t>(),
                release.empty() || release == kFormatRelease
                    ? ""
                    : " to " + printable(release) + " or later");
  }
  const Json& features = record["required_features"];
  if (identity.id.empty() || !features.is_array()) return damaged();
  bool sealed = false;
  for (const Json& feature : features) {
    if (!feature.is_string()) return damaged();
    identity.shared = identity.shared || feature == kShared;
    sealed = sealed || feature == kCipher;
    if (feature == kCipher || feature == kShared) continue;
    return fail(Errc::unsupported, "the bucket needs the newer feature '{}'; upgrade ckptfs",
                printable(feature.get<std::string>()));
  }
  if (sealed == identity.key_fingerprint.empty()) return damaged();
  return identity;
}

Result<BucketConfig> BucketConfig::to(const std::string& location) {
  if (location.starts_with('/')) return BucketConfig{.folder = location};
  return BucketConfig{{TRY(blob::CloudUrl::parse(location))}};
}

Status save_config(Disk& disk, const std::string& path, const BucketConfig& config) {
  for (const std::string& text : {config.key_file, config.folder, config.database}) {
    if (as_utf8(text) != text) return fail(Errc::invalid, "'{}' must be UTF-8", printable(text));
  }
  Json record = {{"url", config.location()},
                 {"endpoint", config.cloud.endpoint},
                 {"region", config.cloud.region},
                 {"instance_credentials", config.cloud.instance_credentials},
                 {"key_file", config.key_file},
                 {"id", config.identity.id},
                 {"key_fingerprint", config.identity.key_fingerprint}};
  for (const auto& [name, member] : kOptional) {
    if (!(config.cloud.*member).empty()) record[name] = config.cloud.*member;
  }
  if (config.identity.shared) record["database"] = config.database;
  return replace_file(disk, path, record.dump(2) + "\n");
}

Result<BucketConfig> decode_config(std::string_view text) {
  Json record = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  std::string location = text_field(record, "url");
  // A space at the end of a saved prefix is no typing mistake.
  if (blob::CloudUrl::is_meant(location)) location += '/';
  Result<BucketConfig> config = BucketConfig::to(location);
  if (!config || text_field(record, "id").empty())
    return fail(Errc::invalid, "bucket.json is damaged; see ckptfs check --repair");
  config->cloud = {config->cloud.url, text_field(record, "endpoint"), text_field(record, "region"),
                   record["instance_credentials"] == true};
  for (const auto& [name, member] : kOptional) config->cloud.*member = text_field(record, name);
  config->key_file = text_field(record, "key_file");
  config->identity = {text_field(record, "id"), text_field(record, "key_fingerprint"),
                      record.contains("database")};
  config->database = text_field(record, "database");
  return config;
}

Result<BucketConfig> load_config(Disk& disk, const std::string& path) {
  return decode_config(TRY(read_small_file(disk, path, kMaxIdentitySize)));
}

}  // namespace ckptfs::remote
