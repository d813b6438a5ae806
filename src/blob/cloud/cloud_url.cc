#include "ckptfs/blob/cloud_url.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <optional>

#include "ckptfs/base/units.h"
#include "text.h"

namespace ckptfs::blob {
namespace {

constexpr std::array<std::string_view, 2> kSchemes = {"s3://", "gs://"};  // By Scheme.
constexpr size_t kSchemeSize = 5;
// Both clouds take keys of 1,024 bytes, and ours add less than 100.
constexpr size_t kMaxPrefixSize = 900;

std::optional<Scheme> scheme_of(std::string_view text) {
  std::string start(text.substr(0, kSchemeSize));
  for (char& letter : start) letter = static_cast<char>(std::tolower(static_cast<uint8_t>(letter)));
  const auto* found = std::ranges::find(kSchemes, start);
  if (found == kSchemes.end()) return std::nullopt;
  return static_cast<Scheme>(found - kSchemes.begin());
}

std::string_view without_leading_blanks(std::string_view text) {
  return text.substr(std::min(text.size(), text.find_first_not_of(" \t\r\n")));
}

}  // namespace

bool CloudUrl::is_meant(std::string_view text) {
  return scheme_of(without_leading_blanks(text)).has_value();
}

Result<CloudUrl> CloudUrl::parse(std::string_view text) {
  const auto refuse = [&](std::string_view why) {
    return fail(Errc::invalid, "'{}' is not like s3://bucket/prefix or gs://bucket/prefix: {}",
                printable(text), why);
  };
  const std::string_view bare = without_leading_blanks(text);
  if (bare.substr(0, bare.find('/', kSchemeSize)).find('@') != std::string_view::npos) {
    return fail(Errc::invalid, "the bucket's URL must not hold keys; use AWS_ACCESS_KEY_ID");
  }
  if (const std::string stray = stray_blank_in(text); !stray.empty()) return refuse("it " + stray);
  const std::optional<Scheme> scheme = scheme_of(text);
  if (!scheme) return refuse("a server's address goes in AWS_ENDPOINT_URL");
  const std::string_view rest = text.substr(kSchemeSize);
  CloudUrl url{std::string(rest.substr(0, rest.find('/'))), "", *scheme};
  if (url.bucket.find(' ') != std::string::npos) return refuse("the bucket's name has a space");
  if (!is_plain_name(url.bucket) || url.bucket.size() > 255 || url.bucket[0] == '.') {
    return refuse("that is no bucket's name");
  }
  for (const auto& part : std::filesystem::path(rest.substr(url.bucket.size())).relative_path()) {
    if (part == "." || part == "..") return refuse("it has . or .. in it");
    if (!part.empty()) url.prefix += part.string() + "/";
  }
  if (url.prefix.size() > kMaxPrefixSize) return refuse("the prefix is over 900 bytes long");
  if (printable(url.prefix) != url.prefix) return refuse("the prefix is not printable UTF-8");
  return url;
}

std::string CloudUrl::text() const {
  std::string text =
      fmt::format("{}{}/{}", kSchemes.at(static_cast<size_t>(scheme)), bucket, prefix);
  if (!text.ends_with(" /")) text.pop_back();  // That slash shows that the space is meant.
  return text;
}

}  // namespace ckptfs::blob
