#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <vector>

// A name as a row of words and numbers.
namespace ckptfs::conventions {

using Words = std::initializer_list<std::string_view>;

// A run of letters, in lower case, or of digits.
struct Token {
  std::string text;
  size_t begin = 0;
  size_t end = 0;

  bool is_number() const { return text[0] <= '9'; }
  uint64_t value() const;  // UINT64_MAX if it is larger.
};
using Tokens = std::vector<Token>;

Tokens tokens_of(std::string_view name);

inline bool is_one_of(std::string_view word, Words words) {
  return std::ranges::find(words, word) != words.end();
}
inline bool ends_with_one_of(std::string_view name, Words endings) {
  return std::ranges::any_of(endings, [&](auto ending) { return name.ends_with(ending); });
}
// These two avoid tokens_of(), for speed: each create and unlink calls them many times.
bool has_word(std::string_view name, Words words);
bool has_word(std::string_view name, bool (*test)(std::string_view word));

// Whether the name is `prefix`, a number and `suffix`.
bool is_numbered_as(std::string_view name, std::string_view prefix, std::string_view suffix = "");

// Whether the token is the M of "K-of-M".
bool is_count_at(const Tokens& tokens, size_t i);

bool is_part_word(std::string_view word);
bool is_run_word(std::string_view word);

}  // namespace ckptfs::conventions
