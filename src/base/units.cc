#include "ckptfs/base/units.h"

#include <array>
#include <cctype>
#include <charconv>
#include <cmath>

namespace ckptfs {
namespace {

// The length of the UTF-8 sequence that starts `text`; 0 if it is invalid or a control character.
size_t printable_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return lead >= ' ' && lead != 0x7f ? 1 : 0;
  const size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
  if (lead < 0xc0 || lead > 0xf4 || text.size() < length) return 0;
  uint32_t code = lead & (0x7fU >> length);
  for (char c : text.substr(1, length - 1)) {
    if ((c & 0xc0) != 0x80) return 0;
    code = code << 6 | (c & 0x3f);
  }
  constexpr std::array<uint32_t, 5> kLowest = {0, 0, 0xa0, 0x800, 0x10000};
  const bool surrogate = code >= 0xd800 && code <= 0xdfff;
  return code >= kLowest[length] && code <= 0x10ffff && !surrogate ? length : 0;
}

}  // namespace

Result<uint64_t> parse_size(std::string_view text) {
  const auto refuse = [&] {
    return fail(Errc::invalid, "'{}' is not a size; write it like 512M or 4GiB", printable(text));
  };
  double number = 0;
  const char* const end = text.data() + text.size();
  const auto [rest, problem] = std::from_chars(text.data(), end, number, std::chars_format::fixed);
  if (problem != std::errc() || !(number >= 0)) return refuse();

  std::string unit;
  for (char c : std::string_view(rest, end)) {
    if (c != ' ') unit += static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  }
  if (!unit.empty() && unit != "b") {
    const size_t power = std::string_view("kmgt").find(unit[0]);
    const std::string suffix = unit.substr(1);
    const bool known_suffix = suffix.empty() || suffix == "b" || suffix == "i" || suffix == "ib";
    if (power == std::string_view::npos || !known_suffix) return refuse();
    number = std::ldexp(number, 10 * static_cast<int>(power + 1));
  }
  if (number >= 0x1p63) return refuse();
  return static_cast<uint64_t>(number);
}

std::string format_size(uint64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  auto value = static_cast<double>(bytes) / 1024;
  size_t power = 0;
  for (; value >= 1023.95; ++power) value /= 1024;
  return fmt::format("{:.1f} {}iB", value, "KMGTPE"[power]);
}

std::string printable(std::string_view bytes) {
  std::string text;
  while (!bytes.empty()) {
    const size_t length = printable_length(bytes);
    if (length == 0) {
      text += fmt::format("\\x{:02x}", static_cast<unsigned char>(bytes[0]));
    } else {
      text += bytes[0] == '\\' ? "\\\\" : bytes.substr(0, length);
    }
    bytes.remove_prefix(length == 0 ? 1 : length);
  }
  return text;
}

}  // namespace ckptfs
