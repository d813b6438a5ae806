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

// The duration "never", in seconds. It is longer than any other.
constexpr uint64_t kNoLimit = UINT32_MAX;

// "90", "15min", "2 hrs", "1h30m", "7d", "2w", "6mo", "1y" or "never", in seconds. A month is 30
// days and a year 365. "6M" is refused, since it may mean minutes or months.
Result<uint64_t> parse_duration(std::string_view text);

// In the largest unit that is exact: "90min", "7d".
std::string format_duration(uint64_t seconds);

// "on", "yes", "true" and their opposites, in any case.
Result<bool> parse_switch(std::string_view text);

// Valid UTF-8 on one line: each control character or stray byte becomes \xNN.
std::string printable(std::string_view bytes);

// For JSON, which has escapes of its own: only bytes that are not UTF-8 become \xNN.
std::string as_utf8(std::string_view bytes);

}  // namespace ckptfs
