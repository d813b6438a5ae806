#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "ckptfs/base/result.h"

// Parsing and formatting of human-readable values.
namespace ckptfs {

// "4096", "512m", "1.5G", "4 GiB". K, M, G and T are powers of 1024, with or without "B" or "iB".
Result<uint64_t> parse_size(std::string_view text);

// "512 B", "1.5 GiB".
std::string format_size(uint64_t bytes);

// "90", "90s", "15min", "1.5h", "7d", "2w", "1h30m", in seconds.
Result<uint64_t> parse_duration(std::string_view text);

// In the largest unit that is exact: "90min", "7d".
std::string format_duration(uint64_t seconds);

// Valid UTF-8 on one line: each control character or stray byte becomes \xNN.
std::string printable(std::string_view bytes);

// For JSON, which has escapes of its own: only bytes that are not UTF-8 become \xNN.
std::string as_utf8(std::string_view bytes);

}  // namespace ckptfs
