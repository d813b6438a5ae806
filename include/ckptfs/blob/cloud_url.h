#pragma once

#include <string>
#include <string_view>

#include "ckptfs/base/result.h"

namespace ckptfs::blob {

enum class Scheme { s3, gs };

// s3://bucket/prefix or gs://bucket/prefix, with the scheme in any letter case.
struct CloudUrl {
  std::string bucket;
  std::string prefix;  // Empty, or ending in a slash.
  Scheme scheme = Scheme::s3;

  // Whether `text` was meant as such a URL, though parse() may refuse it.
  static bool is_meant(std::string_view text);
  static Result<CloudUrl> parse(std::string_view text);
  std::string text() const;
};

}  // namespace ckptfs::blob
