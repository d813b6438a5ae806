#include "text.h"

#include <algorithm>
#include <cstdlib>

namespace ckptfs::blob {
namespace {

bool is_plain(char letter) {
  return std::isalnum(static_cast<uint8_t>(letter)) != 0 || letter == '-' || letter == '.' ||
         letter == '_';
}

const char* name_of_blank(char letter) {
  switch (letter) {
    case ' ': return "a space";
    case '\t': return "a tab";
    case '\n': return "a line break";
    case '\r': return "a carriage return (CR), as from a file with DOS line ends";
    default: return nullptr;
  }
}

}  // namespace

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::string first_of(std::initializer_list<std::string> candidates) {
  const auto* given = std::ranges::find_if_not(candidates, &std::string::empty);
  return given != candidates.end() ? *given : "";
}

bool is_plain_name(std::string_view name) {
  return !name.empty() && std::ranges::all_of(name, is_plain);
}

bool fits_a_header(std::string_view text) {
  return std::ranges::all_of(text, [](char letter) { return letter >= ' ' && letter <= '~'; });
}

std::string stray_blank_in(std::string_view text) {
  if (text.empty()) return "";
  if (const char* blank = name_of_blank(text.front())) return fmt::format("begins with {}", blank);
  if (const char* blank = name_of_blank(text.back())) return fmt::format("ends with {}", blank);
  return text.find('\r') == std::string_view::npos ? "" : "has a carriage return (CR) in it";
}

std::string escaped(std::string_view text, bool keep_slashes) {
  std::string out;
  for (const char letter : text) {
    const bool plain = is_plain(letter) || letter == '~' || (letter == '/' && keep_slashes);
    out += plain ? std::string(1, letter) : fmt::format("%{:02X}", static_cast<uint8_t>(letter));
  }
  return out;
}

}  // namespace ckptfs::blob
