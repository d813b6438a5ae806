#include "ckptfs/base/units.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <memory>

namespace ckptfs {
namespace {

// The length of the UTF-8 sequence that starts `text`; 0 if it is invalid.
size_t sequence_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return 1;
  const size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
  if (lead < 0xc0 || lead > 0xf4 || text.size() < length) return 0;
  uint32_t code = lead & (0x7fU >> length);
  for (char c : text.substr(1, length - 1)) {
    if ((c & 0xc0) != 0x80) return 0;
    code = code << 6 | (c & 0x3f);
  }
  constexpr std::array<uint32_t, 5> kLowest = {0, 0, 0x80, 0x800, 0x10000};
  const bool surrogate = code >= 0xd800 && code <= 0xdfff;
  return code >= kLowest[length] && code <= 0x10ffff && !surrogate ? length : 0;
}

bool is_control(std::string_view sequence) {
  return sequence < " " || sequence == "\x7f" || (sequence >= "\u0080" && sequence < "\u00a0");
}

std::string escape(std::string_view bytes, bool controls_too) {
  std::string text;
  while (!bytes.empty()) {
    const std::string_view sequence = bytes.substr(0, sequence_length(bytes));
    if (sequence.empty() || (controls_too && is_control(sequence))) {
      text += fmt::format("\\x{:02x}", static_cast<unsigned char>(bytes[0]));
      bytes.remove_prefix(1);
    } else {
      text += sequence;
      bytes.remove_prefix(sequence.size());
    }
  }
  return text;
}

// Takes a number and the letters after it, in lower case, off the front of `text`.
bool take_quantity(std::string_view& text, double& number, std::string& unit) {
  const char* const begin = std::to_address(text.begin());
  const auto [end, problem] =
      std::from_chars(begin, begin + text.size(), number, std::chars_format::fixed);
  if (problem != std::errc() || !std::isfinite(number) || number < 0) return false;
  text.remove_prefix(end - begin);
  for (unit.clear(); !text.empty(); text.remove_prefix(1)) {
    const auto c = static_cast<unsigned char>(text[0]);
    if (c != ' ' && std::isalpha(c) == 0) break;
    if (c != ' ') unit += static_cast<char>(std::tolower(c));
  }
  return true;
}

struct TimeUnit {
  std::string_view short_name;
  std::string_view name;
  std::string_view abbreviation;
  uint64_t seconds;
};
// Any beginning of a name or an abbreviation will do, and the first unit that fits is meant.
constexpr std::array<TimeUnit, 7> kTimeUnits = {{{"s", "seconds", "secs", 1},
                                                 {"min", "minutes", "mins", 60},
                                                 {"h", "hours", "hrs", 3600},
                                                 {"d", "days", "days", 86400},
                                                 {"", "weeks", "wks", 7 * 86400},
                                                 {"", "months", "mos", 30 * 86400},
                                                 {"", "years", "yrs", 365 * 86400}}};

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

bool is_one_of(std::string_view text, std::initializer_list<std::string_view> words) {
  const auto lower = [](unsigned char c) { return static_cast<char>(std::tolower(c)); };
  return std::ranges::any_of(
      words, [&](auto word) { return std::ranges::equal(trimmed(text), word, {}, lower); });
}

}  // namespace

Result<uint64_t> parse_size(std::string_view text) {
  const auto refuse = [&] {
    return fail(Errc::invalid, "'{}' is not a size; write it like 512M or 4GiB", printable(text));
  };
  double number = 0;
  std::string unit;
  std::string_view rest = trimmed(text);
  if (!take_quantity(rest, number, unit) || !rest.empty()) return refuse();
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

Result<uint64_t> parse_duration(std::string_view text) {
  constexpr double kCentury = 100 * 365.25 * 86400;
  if (is_one_of(text, {"never", "forever"})) return kNoLimit;
  double total = 0;
  std::string_view rest = trimmed(text);
  do {
    double number = 0;
    std::string unit;
    const std::string_view quantity = rest;
    const bool taken = take_quantity(rest, number, unit);
    if (unit == "m" && quantity.substr(0, quantity.size() - rest.size()).find('M') != text.npos) {
      return fail(Errc::invalid, "'{0}' is ambiguous; write {1}min for minutes or {1}mo for months",
                  printable(text), number);
    }
    const auto* found = std::find_if(kTimeUnits.begin(), kTimeUnits.end(), [&](const TimeUnit& u) {
      return u.name.starts_with(unit) || u.abbreviation.starts_with(unit);
    });
    if (!taken || found == kTimeUnits.end()) {
      return fail(Errc::invalid, "'{}' is not a duration; write it like 90s, 15min, 1h, 7d or 6mo",
                  printable(text));
    }
    total += number * static_cast<double>(found->seconds);
  } while (!rest.empty());
  if (total > kCentury) return fail(Errc::invalid, "{} is more than 100 years", printable(text));
  return static_cast<uint64_t>(std::ceil(total));
}

std::string format_duration(uint64_t seconds) {
  if (seconds == kNoLimit) return "never";
  const TimeUnit* best = kTimeUnits.data();
  for (const TimeUnit& unit : kTimeUnits) {
    if (seconds > 0 && seconds % unit.seconds == 0 && !unit.short_name.empty()) best = &unit;
  }
  return fmt::format("{}{}", seconds / best->seconds, best->short_name);
}

Result<bool> parse_switch(std::string_view text) {
  if (is_one_of(text, {"on", "yes", "true", "1"})) return true;
  if (is_one_of(text, {"off", "no", "false", "0"})) return false;
  return fail(Errc::invalid, "'{}' is neither on nor off", printable(text));
}

std::string printable(std::string_view bytes) { return escape(bytes, true); }

std::string as_utf8(std::string_view bytes) { return escape(bytes, false); }

}  // namespace ckptfs
