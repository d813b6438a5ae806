#include <fmt/format.h>

#include <ranges>

#include "framework.h"

namespace ckptfs::conventions {
namespace {

// Checks that K-of-M shards are all there, and that rank numbers have no gap.
void count_parts(const Listing& listing, Signs& signs) {
  struct Found {
    std::set<uint64_t> numbers;
    std::optional<uint64_t> count;
  };
  std::map<std::string, Found> sets;
  for (const auto& [path, file] : listing.files) {
    const std::string_view name = name_in(path);
    const std::optional<Part> part = part_of(name);
    if (!part || kind_of(name) != Kind::tensors) continue;
    if (!part->count && !has_word(name, {"rank"}))
      continue;  // Layers without weights have no file.
    Found& found = sets[directory_of(path) + part->shared];
    found.numbers.insert(part->number);
    found.count = part->count;
  }
  for (const auto& [shared, found] : sets) {
    const uint64_t have = found.numbers.size();
    if (found.count && have < *found.count)
      signs.unfinished = fmt::format("it has {} of {} shards", have, *found.count);
    if (!found.count && found.numbers.contains(0) && *found.numbers.rbegin() >= have)
      signs.suspect = fmt::format("there is a gap in the ranks of {}", shared);
  }
}

}  // namespace

std::string closing_file_problem(const Listing& listing, const std::string& closing,
                                 const std::string& shard) {
  const auto found = listing.files.find(closing);
  if (found == listing.files.end()) return closing + " is missing";
  if (found->second.size == 0) return closing + " is empty";
  // A copy writes its files in any order, so compare times only if the shard overwrote another.
  const Listing::File& file = listing.files.at(shard);
  const bool stale = file.overwrote && file.written > found->second.written;
  return stale ? fmt::format("{} is older than {}", closing, shard) : "";
}

Signs classify(const Listing& listing) {
  Signs signs;
  count_parts(listing, signs);
  // Backwards, so that a framework has the last word over those that it builds on.
  for (const auto* framework : kFrameworks | std::views::reverse) {
    if (framework->classify != nullptr && framework->classify(listing, signs))
      signs.framework = framework->name;
  }
  return signs;
}

std::set<std::string> parts_among(std::span<const std::string> names, bool directories) {
  struct Siblings {
    std::set<uint64_t> numbers;
    std::vector<std::string> names;
    bool sure = false;
  };
  std::map<std::string, Siblings> sets;
  for (const std::string& name : names) {
    const std::optional<Part> part = part_of(final_of(name));
    if (!part) continue;
    // Group across steps, so that a save's shards are recognised before its rank 0 has begun.
    Siblings& siblings = sets[numbering_of(part->shared).series];
    siblings.numbers.insert(part->number);
    siblings.names.push_back(name);
    siblings.sure = part->sure;
  }
  std::set<std::string> parts;
  for (const auto& [series, siblings] : sets) {
    const uint64_t lowest = *siblings.numbers.begin();
    const uint64_t highest = *siblings.numbers.rbegin();
    const bool from_one = lowest == 1 && highest == siblings.numbers.size() && !directories &&
                          !series.starts_with("rng_state");
    if (siblings.sure || (lowest == 0 && (directories || highest > 0)) || (from_one && highest > 1))
      parts.insert(siblings.names.begin(), siblings.names.end());
  }
  return parts;
}

Groups group_files(std::span<const std::string> names) {
  Groups groups;
  for (const std::string& name : names) groups[name] = name;
  for (const Framework* framework : kFrameworks) {
    if (framework->group_files != nullptr) framework->group_files(groups);
  }
  for (const std::string& name : parts_among(names, false)) {
    // A shard under a temporary name belongs with those that have been renamed.
    if (groups[name] == name) groups[name] = part_of(final_of(name))->shared;
  }
  return groups;
}

std::string load_name(std::string_view file) {
  return ask_frameworks(&Framework::load_name, file).value_or(std::string(file));
}

std::optional<std::string> index_of(std::string_view file) {
  return ask_frameworks(&Framework::index_of, file);
}

std::string marker_of(std::string_view checkpoint) {
  return ask_frameworks(&Framework::marker_of, checkpoint).value_or("");
}

bool is_shared_by_saves(std::string_view directory) {
  return ask_frameworks(&Framework::is_shared_by_saves, directory);
}

std::optional<Pointer> pointer_of(std::string_view name) {
  if (auto pointer = ask_frameworks(&Framework::pointer_of, name)) return pointer;
  if (!has_word(name, {"last", "latest"}) || name.ends_with(".ckpt")) return std::nullopt;
  const bool only_these = std::ranges::all_of(tokens_of(name), [](const Token& token) {
    return is_one_of(token.text,
                     {"last", "latest", "checkpoint", "ckpt", "step", "iteration", "txt"});
  });
  return only_these ? std::optional(Pointer()) : std::nullopt;
}

std::string target_in(std::string_view text) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  text = text.substr(0, text.find('\n'));
  text = text.substr(0, text.find_last_not_of("\"/ \t\r") + 1);
  text = text.substr(text.find_last_of("\"/") + 1);
  return std::string(text.substr(std::min(text.find_first_not_of(" \t"), text.size())));
}

}  // namespace ckptfs::conventions
