#include "ckptfs/layout/names.h"

#include <algorithm>
#include <charconv>
#include <initializer_list>

namespace ckptfs::layout {
namespace {

using Words = std::initializer_list<std::string_view>;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter(char c) { return (c | 0x20) >= 'a' && (c | 0x20) <= 'z'; }
bool is_one_of(std::string_view word, Words words) {
  return std::find(words.begin(), words.end(), word) != words.end();
}
bool ends_with_one_of(std::string_view name, Words endings) {
  return std::any_of(endings.begin(), endings.end(), [&](auto end) { return name.ends_with(end); });
}

// A run of letters, in lower case, or of digits.
struct Token {
  std::string text;
  size_t begin = 0;
  size_t end = 0;

  bool is_number() const { return is_digit(text[0]); }
  uint64_t value() const {
    uint64_t number = UINT64_MAX;
    std::from_chars(text.data(), text.data() + text.size(), number);
    return number;
  }
};

std::vector<Token> tokens_of(std::string_view name) {
  std::vector<Token> tokens;
  for (size_t at = 0; at < name.size(); ++at) {
    const char c = name[at];
    if (!is_digit(c) && !is_letter(c)) continue;
    if (tokens.empty() || tokens.back().end != at || tokens.back().is_number() != is_digit(c)) {
      tokens.push_back({"", at, at});
    }
    tokens.back().text += is_digit(c) ? c : static_cast<char>(c | 0x20);
    ++tokens.back().end;
  }
  return tokens;
}

bool has_word(std::string_view name, Words words) {
  const std::vector<Token> tokens = tokens_of(name);
  return std::any_of(tokens.begin(), tokens.end(),
                     [&](auto& t) { return is_one_of(t.text, words); });
}

bool is_step_word(std::string_view word) {
  return is_one_of(word, {"checkpoint", "ckpt", "chkpt", "step", "steps", "iter", "iteration",
                          "epoch", "snapshot"});
}

bool is_count_at(const std::vector<Token>& tokens, size_t i) {
  return i >= 2 && tokens[i].is_number() && tokens[i - 1].text == "of" && tokens[i - 2].is_number();
}

// Whether the token is a number that tells one part of a save from another.
bool is_part_number(std::string_view name, const std::vector<Token>& tokens, size_t i) {
  if (!tokens[i].is_number()) return false;
  if (name.ends_with(".distcp") || (i + 2 < tokens.size() && is_count_at(tokens, i + 2)))
    return true;
  if (i == 0) return false;
  const Token& before = tokens[i - 1];
  if (before.is_number()) return name[before.end] == '_' && is_part_number(name, tokens, i - 1);
  // DeepSpeed's parallel writers append "-RANK.N" to the file's name.
  if (before.text == "pt" && name[before.end] == '-' && i + 2 == tokens.size()) return true;
  return is_one_of(before.text, {"rank", "shard", "layer", "expert", "part", "process", "states",
                                 "tp", "pp", "dp", "consolidated"}) ||
         (before.text == "state" && name.starts_with("rng_")) ||
         (before.text == "model" && name.starts_with("layer"));
}

}  // namespace

std::optional<std::string> final_name(std::string_view name) {
  if (name.starts_with(".tmp")) return "";
  if (name.starts_with("tmp-checkpoint-")) return std::string(name.substr(name.find('-') + 1));
  for (std::string_view marker : {".orbax-checkpoint-tmp", ".tempstate", ".tmp", "_temp_"}) {
    const size_t at = name.rfind(marker);
    if (at == std::string_view::npos) continue;
    // What follows the marker is at most a random suffix, never an extension or a temperature.
    const std::string_view rest = name.substr(at + marker.size());
    const bool random = marker == "_temp_" ? rest.size() >= 32 : rest != "l";
    if (random && rest.find('.') == std::string_view::npos) return std::string(name.substr(0, at));
  }
  for (std::string_view suffix : {"_temp", "_tmp", "-tmp", ".part", ".partial", ".incomplete"}) {
    if (name.ends_with(suffix)) return std::string(name.substr(0, name.size() - suffix.size()));
  }
  return std::nullopt;
}

std::optional<std::string> name_without_part(std::string_view name) {
  const std::vector<Token> tokens = tokens_of(name);
  std::string shared(name);
  for (size_t i = tokens.size(); i-- > 0;) {
    if (is_part_number(name, tokens, i))
      shared.replace(tokens[i].begin, tokens[i].text.size(), "*");
  }
  return shared != name || name.ends_with(".distcp") ? std::optional(shared) : std::nullopt;
}

std::optional<uint64_t> part_count(std::string_view name) {
  const std::vector<Token> tokens = tokens_of(name);
  for (size_t i = 0; i < tokens.size(); ++i) {
    if (is_count_at(tokens, i)) return tokens[i].value();
  }
  return std::nullopt;
}

std::optional<uint64_t> writer_count(std::string_view name) {
  const std::optional<std::string> shared = name_without_part(name);
  if (!shared || shared->find(".pt-*.") == std::string::npos) return std::nullopt;
  const Token last = tokens_of(name).back();
  return last.is_number() ? std::optional(last.value()) : std::nullopt;
}

std::optional<RankedName> ranked_name(std::string_view name) {
  const std::vector<Token> tokens = tokens_of(name);
  if (tokens.size() < 5) return std::nullopt;
  const auto numbers = tokens.end() - 4;
  const uint64_t epoch = numbers[0].value(), step = numbers[1].value(), rank = numbers[2].value();
  const std::string middle = "-" + std::to_string(epoch) + "-" + std::to_string(step) + "-";
  std::string kind = tokens[0].text;
  if (!is_one_of(kind, {"model", "optimizer", "layer"}) || epoch == 0 || step == 0)
    return std::nullopt;
  if (kind == "layer") kind += "-" + tokens[1].text;
  if (name != kind + middle + std::to_string(rank) + ".pt") return std::nullopt;
  return RankedName{"*" + middle + "*.pt", rank};
}

std::optional<std::string> tensorflow_prefix(std::string_view name) {
  const size_t dot = name.rfind('.');
  if (dot == std::string_view::npos) return std::nullopt;
  const std::string_view extension = name.substr(dot);
  const bool data = extension.starts_with(".data-") && part_count(extension);
  if (!data && extension != ".index" && extension != ".meta") return std::nullopt;
  return std::string(name.substr(0, dot));
}

Numbering numbering_of(std::string_view name) {
  Numbering numbering;
  const std::vector<Token> tokens = tokens_of(name);
  const auto is_fraction = [&](size_t i) {
    return i > 0 && i < tokens.size() && tokens[i].is_number() && tokens[i - 1].is_number() &&
           name.substr(tokens[i - 1].end, tokens[i].begin - tokens[i - 1].end) == ".";
  };
  size_t copied = 0;
  for (size_t i = 0; i < tokens.size(); ++i) {
    const std::string_view before = i > 0 ? std::string_view(tokens[i - 1].text) : "";
    if (!tokens[i].is_number() || is_count_at(tokens, i)) continue;
    if (before == "h" && name.ends_with(".h5") && i + 1 == tokens.size()) continue;
    const bool of_metric = is_fraction(i) || is_fraction(i + 1);
    std::string_view between = name.substr(copied, tokens[i].begin - copied);
    if (of_metric && between.ends_with("=-")) between.remove_suffix(1);
    if (!is_fraction(i)) numbering.series += std::string(between) + '#';
    copied = tokens[i].end;
    if (of_metric) continue;
    const bool step = is_one_of(before, {"step", "steps", "iter", "iteration"});
    numbering.order.insert(step ? numbering.order.begin() : numbering.order.end(),
                           tokens[i].value());
  }
  numbering.series += name.substr(copied);
  return numbering;
}

bool is_step_name(std::string_view name) {
  const std::vector<Token> tokens = tokens_of(name);
  const auto step = [](const Token& word, const Token& next) {
    return is_step_word(word.text) && next.is_number();
  };
  return std::adjacent_find(tokens.begin(), tokens.end(), step) != tokens.end() &&
         !numbering_of(name).order.empty();
}

bool ends_in_number(std::string_view name) {
  const std::vector<Token> tokens = tokens_of(name);
  if (tokens.empty() || !tokens.back().is_number() || tokens.back().end != name.size())
    return false;
  return tokens.size() == 1 || tokens[tokens.size() - 2].end < tokens.back().begin;
}

bool is_data_set_name(std::string_view name) {
  return part_count(name) &&
         is_one_of(tokens_of(name).front().text,
                   {"train", "test", "val", "valid", "validation", "dev", "data"});
}

bool is_run_name(std::string_view name) {
  return !is_step_name(name) &&
         has_word(name, {"run", "exp", "experiment", "version", "v", "trial", "seed", "fold", "job",
                         "task", "sweep", "worker", "node", "batch", "split", "class", "day"});
}

bool has_tensor_extension(std::string_view name) {
  const std::optional<std::string> whole = name_without_part(name);
  return ends_with_one_of(name, {".pt", ".pth", ".pth.tar", ".ckpt", ".bin", ".safetensors",
                                 ".distcp", ".keras", ".h5", ".pdparams", ".pdopt", ".pdiparams",
                                 ".gguf", "manifest.ocdbt", "_paddle_fleet_param__"}) ||
         (whole && (tensorflow_prefix(name) || whole->find(".pt-*.") != std::string::npos));
}

bool is_companion_name(std::string_view name) {
  return name.ends_with(".pdopt") || has_word(name, {"optimizer", "optim", "scheduler", "rng"});
}

bool is_random_name(std::string_view name) {
  const std::string_view stem = name.substr(0, name.find('.'));
  return stem.size() == 11 && stem.starts_with("tmp") &&
         stem.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == stem.npos;
}

bool is_log_name(std::string_view name) {
  return name.find("tfevents") != std::string_view::npos ||
         ends_with_one_of(name, {".log", ".out", ".err", ".jsonl", ".csv", "log.txt"}) ||
         name == "log";
}

bool is_pointer_name(std::string_view name) {
  return is_one_of(name, {"latest", "checkpoint", "latest_checkpointed_iteration.txt"});
}

}  // namespace ckptfs::layout
