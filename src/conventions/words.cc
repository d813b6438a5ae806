#include "words.h"

#include <charconv>

namespace ckptfs::conventions {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter(char c) { return (c | 0x20) >= 'a' && (c | 0x20) <= 'z'; }
char lower(char letter) { return static_cast<char>(letter | 0x20); }

template <class Test>
bool any_word(std::string_view name, const Test& test) {
  std::string word;
  for (const char c : name) {
    if (is_letter(c)) {
      word += lower(c);
    } else if (!word.empty()) {
      if (test(word)) return true;
      word.clear();
    }
  }
  return !word.empty() && test(word);
}

}  // namespace

uint64_t Token::value() const {
  uint64_t number = UINT64_MAX;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

Tokens tokens_of(std::string_view name) {
  Tokens tokens;
  for (size_t at = 0; at < name.size(); ++at) {
    const char c = name[at];
    if (!is_digit(c) && !is_letter(c)) continue;
    if (tokens.empty() || tokens.back().end != at || tokens.back().is_number() != is_digit(c)) {
      tokens.push_back({"", at, at});
    }
    tokens.back().text += is_digit(c) ? c : lower(c);
    ++tokens.back().end;
  }
  return tokens;
}

bool has_word(std::string_view name, Words words) {
  return any_word(name, [&](std::string_view word) { return is_one_of(word, words); });
}

bool has_word(std::string_view name, bool (*test)(std::string_view word)) {
  return any_word(name, test);
}

bool is_numbered_as(std::string_view name, std::string_view prefix, std::string_view suffix) {
  const size_t around = prefix.size() + suffix.size();
  return name.size() > around && name.starts_with(prefix) && name.ends_with(suffix) &&
         std::ranges::all_of(name.substr(prefix.size(), name.size() - around), is_digit);
}

bool is_count_at(const Tokens& tokens, size_t i) {
  return i >= 2 && i < tokens.size() && tokens[i].is_number() && tokens[i - 1].text == "of" &&
         tokens[i - 2].is_number();
}

bool is_part_word(std::string_view word) {
  return is_one_of(word, {"rank", "shard", "layer", "expert", "part", "process", "proc", "states",
                          "tp", "pp", "dp", "gpu", "consolidated"});
}

bool is_run_word(std::string_view word) {
  return is_one_of(
      word, {"run", "exp", "experiment", "version", "v", "trial", "seed", "fold", "job", "task",
             "sweep", "worker", "node", "batch", "split", "class", "day"});
}

}  // namespace ckptfs::conventions
