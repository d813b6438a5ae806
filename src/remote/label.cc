#include "label.h"

#include <nlohmann/json.hpp>

#include "ckptfs/base/hash.h"
#include "ckptfs/base/units.h"
#include "ckptfs/store/folder.h"

namespace ckptfs::remote {
namespace {

using Json = nlohmann::ordered_json;

constexpr const char* kCipher = "aes-256-gcm";
constexpr const char* kShared = "shared";

std::string text_field(const Json& record, const char* name) {
  return record.contains(name) && record[name].is_string() ? record[name].get<std::string>() : "";
}

}  // namespace

std::string encode_label(const Label& label) {
  Json record = {{"format", "ckptfs bucket"},
                 {"version", store::kFormatVersion},
                 {"required_features", Json::array()},
                 {"id", label.id}};
  if (label.shared) record["required_features"].push_back(kShared);
  if (!label.key_fingerprint.empty()) {
    record["required_features"].push_back(kCipher);
    record["key_fingerprint"] = label.key_fingerprint;
  }
  return record.dump(2) + "\n";
}

Result<Label> decode_label(std::string_view text) {
  const auto damaged = [] { return fail(Errc::corrupt, "the bucket's {} is damaged", kLabelName); };
  Json record = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  Label label{text_field(record, "id"), text_field(record, "key_fingerprint")};
  if (text_field(record, "format") != "ckptfs bucket" || !record["version"].is_number_unsigned()) {
    return damaged();
  }
  if (record["version"] > store::kFormatVersion) {
    return fail(Errc::unsupported, "the bucket has the newer format version {}; upgrade ckptfs",
                record["version"].get<uint64_t>());
  }
  const Json& features = record["required_features"];
  if (label.id.empty() || !features.is_array()) return damaged();
  bool sealed = false;
  for (const Json& feature : features) {
    if (!feature.is_string()) return damaged();
    label.shared = label.shared || feature == kShared;
    sealed = sealed || feature == kCipher;
    if (feature == kCipher || feature == kShared) continue;
    return fail(Errc::unsupported, "the bucket needs the newer feature '{}'; upgrade ckptfs",
                printable(feature.get<std::string>()));
  }
  if (sealed == label.key_fingerprint.empty()) return damaged();
  return label;
}

Result<Link> Link::to(const std::string& location) {
  if (location.starts_with('/')) return Link{.folder = location};
  return Link{{TRY(blob::S3Url::parse(location))}};
}

Status save_link(Disk& disk, const std::string& path, const Link& link) {
  for (const std::string& text : {link.key_file, link.folder, link.database}) {
    if (as_utf8(text) != text) return fail(Errc::invalid, "'{}' must be UTF-8", printable(text));
  }
  Json record = {{"url", link.location()},
                 {"endpoint", link.s3.endpoint},
                 {"region", link.s3.region},
                 {"instance_credentials", link.s3.instance_credentials},
                 {"key_file", link.key_file},
                 {"id", link.label.id},
                 {"key_fingerprint", link.label.key_fingerprint}};
  if (link.label.shared) record["database"] = link.database;
  const std::string draft = path + ".tmp";
  (void)disk.remove(draft);
  const auto file = TRY(disk.open(draft, {.create = true}));
  TRY(file->write_at(0, bytes_of(record.dump(2) + "\n")));
  TRY(file->sync());
  return disk.rename(draft, path);
}

Result<Link> decode_link(std::string_view text) {
  Json record = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  Result<Link> link = Link::to(text_field(record, "url"));
  if (!link || text_field(record, "id").empty())
    return fail(Errc::invalid, "bucket.json is damaged");
  link->s3 = {link->s3.url, text_field(record, "endpoint"), text_field(record, "region"),
              record["instance_credentials"] == true};
  link->key_file = text_field(record, "key_file");
  link->label = {text_field(record, "id"), text_field(record, "key_fingerprint"),
                 record.contains("database")};
  link->database = text_field(record, "database");
  return link;
}

Result<Link> load_link(Disk& disk, const std::string& path) {
  return decode_link(TRY(read_small_file(disk, path, kMaxLabelSize)));
}

}  // namespace ckptfs::remote
