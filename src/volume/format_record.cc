#include "format_record.h"

#include <nlohmann/json.hpp>

#include "ckptfs/base/format_version.h"
#include "ckptfs/base/random.h"
#include "ckptfs/base/units.h"
#include "ckptfs/volume/folder.h"

namespace ckptfs::volume {
namespace {

constexpr const char* kBucketFeature = "bucket";
constexpr const char* kSharedFeature = "shared";

}  // namespace

std::string new_format_record(Features features) {
  nlohmann::json record = {{"format", "ckptfs"},
                           {"version", features.version},
                           {"required_features", nlohmann::json::array()},
                           {"id", random_id()}};
  if (features.version == kFormatVersion) record["needs_release"] = kFormatRelease;
  if (features.bucket) record["required_features"].push_back(kBucketFeature);
  if (features.shared) record["required_features"].push_back(kSharedFeature);
  return record.dump(2) + "\n";
}

std::string upgraded_format_record(std::string_view text) {
  auto record = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
  record["version"] = kFormatVersion;
  record["needs_release"] = kFormatRelease;
  return record.dump(2) + "\n";
}

Result<Features> check_format_record(std::string_view text, const std::string& path) {
  const auto damaged = [&] {
    return fail(
        Errc::corrupt,
        "{}: format.json is damaged, or is not that of a ckptfs store; see ckptfs check --repair",
        path);
  };
  auto record = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!record.is_object() || record["format"] != "ckptfs") return damaged();
  if (!record["version"].is_number_unsigned() || record["version"] == 0) return damaged();
  const auto& release = record["needs_release"];
  const std::string advice =
      release.is_string() && release != kFormatRelease
          ? "upgrade ckptfs to " + printable(release.get<std::string>()) + " or later"
          : "upgrade ckptfs";
  if (record["version"] > kFormatVersion) {
    return fail(Errc::unsupported,
                "{} has format version {}, newer than the {} that this ckptfs reads; {}", path,
                record["version"].get<uint64_t>(), kFormatVersion, advice);
  }
  if (!record["required_features"].is_array()) return damaged();
  Features features{.version = record["version"].get<uint64_t>()};
  std::string unknown;
  for (const auto& feature : record["required_features"]) {
    if (!feature.is_string()) return damaged();
    if (feature == kBucketFeature || feature == kSharedFeature) {
      (feature == kBucketFeature ? features.bucket : features.shared) = true;
      continue;
    }
    unknown += (unknown.empty() ? "'" : ", '") + printable(feature.get<std::string>()) + "'";
  }
  if (unknown.empty()) return features;
  return fail(Errc::unsupported, "{} needs newer features than this ckptfs has: {}; {}", path,
              unknown, advice);
}

}  // namespace ckptfs::volume
