#include "numbering.h"

#include <span>

#include "words.h"

namespace ckptfs::conventions {
namespace {

bool is_epoch_word(std::string_view word) { return is_one_of(word, {"epoch", "epochs", "ep"}); }

bool is_step_word(std::string_view word) {
  return is_one_of(word,
                   {"step", "steps", "iter", "iters", "iteration", "ba", "updates", "samples"});
}

bool is_checkpoint_word(std::string_view word) {
  return is_one_of(word, {"checkpoint", "ckpt", "chkpt", "snapshot"});
}

// One number of a name, with its fraction or its "k".
struct Number {
  enum class Meaning { fixed, metric, epoch, step, checkpoint, other };

  size_t begin = 0;
  size_t end = 0;
  uint64_t value = 0;
  Meaning meaning = Meaning::other;
};
using Meaning = Number::Meaning;

Meaning meaning_of(std::string_view before, std::string_view after, bool attached) {
  if (is_epoch_word(before)) return Meaning::epoch;
  if (is_step_word(before) || is_one_of(after, {"steps", "iters"})) return Meaning::step;
  if (is_checkpoint_word(before)) return Meaning::checkpoint;
  if (is_part_word(before) || is_run_word(before) || before == "size") return Meaning::fixed;
  // "model100" counts saves, and "T10" is an hour; "gpt2" is part of a name.
  const bool counts =
      is_one_of(before, {"model", "opt", "optim", "optimizer", "weights", "state", "e", "it", "t"});
  return attached && !counts ? Meaning::fixed : Meaning::other;
}

// Leaves `i` at the last token that it has taken.
Number read_number(std::string_view name, const Tokens& tokens, size_t& i) {
  const auto gap_before = [&](size_t at) {
    return name.substr(tokens[at - 1].end, tokens[at].begin - tokens[at - 1].end);
  };
  Number number{tokens[i].begin, 0, tokens[i].value()};
  // In a name that shards share, '*' stands for a number.
  const bool after_word = i > 0 && gap_before(i).find('*') == std::string_view::npos;
  const std::string_view before = after_word ? std::string_view(tokens[i - 1].text) : "";
  const bool attached = i > 0 && gap_before(i).empty();
  std::string fraction;
  if (i + 1 < tokens.size() && tokens[i + 1].is_number() && gap_before(i + 1) == ".")
    fraction = tokens[++i].text;
  const auto next_word = [&] {
    return i + 1 < tokens.size() ? std::string_view(tokens[i + 1].text) : "";
  };
  const bool has_unit = !next_word().empty() && gap_before(i + 1).empty();
  const bool thousands = has_unit && next_word() == "k";
  if (thousands) {
    number.value = number.value * 1000 + Token{(fraction + "000").substr(0, 3)}.value();
    ++i;
  }
  number.end = tokens[i].end;
  number.meaning = meaning_of(before, next_word(), attached);
  if (!fraction.empty() && !thousands && (fraction != "0" || number.meaning != Meaning::step))
    number.meaning = Meaning::metric;
  if (number.meaning == Meaning::other && has_unit && !thousands && next_word() != "t")
    number.meaning = Meaning::fixed;  // "7b"
  return number;
}

// Hashes, "nan" and "1e-05" change from save to save and give no order, so each becomes a metric.
std::string with_plain_metrics(std::string_view name) {
  constexpr size_t kShortestHash = 6;
  const Tokens tokens = tokens_of(name);
  const auto is_hexadecimal = [](const Token& token) {
    return token.text.find_first_not_of("0123456789abcdef") == std::string::npos;
  };
  std::string plain;
  size_t copied = 0;
  for (size_t i = 0; i < tokens.size(); ++i) {
    size_t begin = tokens[i].begin, last = i;
    while (last + 1 < tokens.size() && tokens[last + 1].begin == tokens[last].end) ++last;
    const std::span run(tokens.begin() + static_cast<ptrdiff_t>(i), last - i + 1);
    const std::string& word = tokens[last].text;
    const bool hash = run.size() > 1 && tokens[last].end - begin >= kShortestHash &&
                      std::ranges::all_of(run, is_hexadecimal) &&
                      (run.size() > 2 || !is_one_of(run[0].text, {"ba", "e"}));
    const bool exponent = word == "e" && run.size() > 1 &&
                          name.substr(tokens[last].end).starts_with("-0") &&
                          last + 1 < tokens.size();
    const bool special = is_one_of(word, {"nan", "lossnan"});
    if (exponent) begin = tokens[last++ - 1].begin;
    if (exponent && begin >= copied + 2 && name[begin - 1] == '.' && i > 0 &&
        tokens[i - 1].is_number())
      begin = std::max(copied, tokens[i - 1].begin);
    if (special) begin = tokens[last].end - 3;
    if (hash || exponent || special) {
      plain.append(name.substr(copied, begin - copied)).append("0.1");
      copied = tokens[last].end;
    }
    i = last;
  }
  return plain.append(name.substr(copied));
}

std::vector<Number> numbers_in(std::string_view name) {
  std::vector<Number> numbers;
  const Tokens tokens = tokens_of(name.ends_with(".h5") ? name.substr(0, name.size() - 1) : name);
  for (size_t i = 0; i < tokens.size(); ++i) {
    const bool count = i > 0 && tokens[i - 1].text == "of";
    if (tokens[i].is_number() && !count) numbers.push_back(read_number(name, tokens, i));
  }
  return numbers;
}

// "12-31-2026" may have the day or the month first, so only its year gives an order.
void drop_day_and_month(std::vector<uint64_t>& order) {
  if (order.size() >= 3 && order[0] <= 31 && order[1] <= 31 && order[2] > 2010 && order[2] < 2100 &&
      order[2] % 10 != 0)
    order = {order[2]};
}

Numbering number(std::string_view given, bool all) {
  const std::string name = with_plain_metrics(given);
  Numbering numbering;
  size_t copied = 0;
  for (const Number& one : numbers_in(name)) {
    if (one.meaning == Meaning::fixed && !all) continue;
    std::string_view between = std::string_view(name).substr(copied, one.begin - copied);
    if (one.meaning == Meaning::metric && between.ends_with("=-")) between.remove_suffix(1);
    numbering.series += std::string(between) + '#';
    copied = one.end;
    if (one.meaning == Meaning::epoch && !numbering.epoch) {
      numbering.epoch = one.value;
    } else if (one.meaning == Meaning::step && !numbering.step) {
      numbering.step = one.value;
    } else if (one.meaning != Meaning::metric) {
      numbering.order.push_back(one.value);
    }
  }
  numbering.series += name.substr(copied);
  const bool alone = numbering.order.size() == 1 && !numbering.step;
  drop_day_and_month(numbering.order);
  for (const std::optional<uint64_t>& named : {numbering.step, numbering.epoch}) {
    if (named) numbering.order.insert(numbering.order.begin(), *named);
  }
  if (alone) numbering.step = numbering.order.back();
  return numbering;
}

}  // namespace

Numbering numbering_of(std::string_view name) { return number(name, false); }
Numbering numbering_of_all(std::string_view name) { return number(name, true); }

Numbering numbering_of_directory(std::string_view name) {
  const Tokens tokens = tokens_of(name);
  const bool counts = tokens.size() == 2 && tokens[1].is_number() && tokens[1].end == name.size() &&
                      !is_part_word(tokens[0].text) && !is_run_word(tokens[0].text);
  return number(name, counts);
}

bool is_step_name(std::string_view name) {
  const auto counts_saves = [](std::string_view word) {
    return is_epoch_word(word) || is_step_word(word) || is_checkpoint_word(word);
  };
  if (!has_word(name, counts_saves)) return false;
  return std::ranges::any_of(numbers_in(with_plain_metrics(name)), [](const Number& one) {
    return one.meaning >= Meaning::epoch && one.meaning <= Meaning::checkpoint;
  });
}

bool is_run_name(std::string_view name) {
  return has_word(name, is_run_word) && !is_step_name(name);
}

bool is_numbered_name(std::string_view given) {
  if (is_step_name(given)) return true;
  const std::string name = with_plain_metrics(given);
  const std::vector<Number> numbers = numbers_in(name);
  return numbers.size() == 1 && numbers[0].meaning == Meaning::other &&
         numbers[0].end == name.size() && !is_run_name(name);
}

}  // namespace ckptfs::conventions
