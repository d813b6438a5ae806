#pragma once

#include <initializer_list>
#include <string>

#include "ckptfs/base/bytes.h"
#include "ckptfs/base/result.h"

// The small texts of settings and requests.
namespace ckptfs::blob {

// Empty if it is not set.
std::string environment(const char* name);

// The first that is not empty.
std::string first_of(std::initializer_list<std::string> candidates);

// Letters, digits and "-._", as in the name of a bucket or a region.
bool is_plain_name(std::string_view name);

// Printable ASCII only: other bytes could inject an HTTP header.
bool fits_a_header(std::string_view text);

// Names what a paste or a DOS file leaves around a value, such as "ends with a space"; else empty.
std::string stray_blank_in(std::string_view text);

// Percent-encodes as the signatures of S3 and Google require.
std::string escaped(std::string_view text, bool keep_slashes = false);

}  // namespace ckptfs::blob
