#include "listings.h"

#include <algorithm>
#include <cstring>

namespace ckptfs::cli {
namespace {

void add_tensor_rows(const Json& tensors, std::vector<Row>& rows) {
  constexpr size_t kShown = 8;
  for (const char* kind : {"changed", "added", "removed"}) {
    const Json& names = tensors[kind];
    for (size_t i = 0; i < std::min(names.size(), kShown); ++i) {
      rows.push_back({"", "", fmt::format("  tensor {} {}", names[i].get<std::string>(), kind)});
    }
    if (names.size() > kShown)
      rows.push_back({"", "", fmt::format("  and {} more {}", names.size() - kShown, kind)});
  }
  rows.push_back({"", "", "  " + counted(tensors["unchanged"], "tensor") + " unchanged"});
}

}  // namespace

std::string age_text(const Json& listed) {
  const uint64_t seconds = listed["age_seconds"];
  if (seconds < 120) return fmt::format("{}s ago", seconds);
  if (seconds < 2 * 3600) return fmt::format("{}min ago", seconds / 60);
  if (seconds < 2 * 86400) return fmt::format("{}h ago", seconds / 3600);
  return fmt::format("{}d ago", seconds / 86400);
}

std::string state_text(const Json& listed) {
  const std::string state = listed["state"];
  return listed["reason"].is_null() ? state : state + ": " + listed["reason"].get<std::string>();
}

std::string shell_word(const std::string& text) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::strchr("/._-+=:,@%", c) != nullptr;
  };
  std::string word = text.starts_with('-') ? "./" : "";
  if (std::ranges::all_of(text, is_plain)) return word + text;
  if (printable(text) != text) {
    for (const unsigned char c : text)
      word += is_plain(c) ? std::string(1, static_cast<char>(c)) : fmt::format("\\x{:02x}", c);
    return "$'" + word + "'";
  }
  for (const char c : text) word += c == '\'' ? "'\\''" : std::string(1, c);
  return "'" + word + "'";
}

void tell_if_unread(const Json& listed) {
  if (!listed.value("unread", Json()).is_string()) return;
  tell(fmt::format("not all values of {} were read: {}", listed["path"].get<std::string>(),
                   listed["unread"].get<std::string>()));
}

void print_copied(const Json& result, std::string_view verb, std::string_view destination) {
  fmt::print("{} {} ({})", verb, counted(result["files"], "file"), size_text(result["bytes"]));
  if (result["skipped_files"] > 0) {
    fmt::print("; the {} had {} ({}) already", destination,
               counted(result["skipped_files"], "file"), size_text(result["skipped_bytes"]));
  }
  fmt::print("\n");
}

void print_changes(const Json& result) {
  std::vector<Row> rows;
  for (const Json& change : result["changes"]) {
    const std::string path = change["path"];
    const Json& bytes = change[change["change"] == "removed" ? "old_bytes" : "new_bytes"];
    rows.push_back({change["change"], path.ends_with('/') ? "" : size_text(bytes), path});
    if (change.contains("tensors")) add_tensor_rows(change["tensors"], rows);
  }
  const uint64_t more = result["change_count"].get<uint64_t>() - result["changes"].size();
  if (more > 0) rows.push_back({"", "", fmt::format("and {} more", more)});
  print_table(rows, "lrl");
  if (rows.empty()) tell("there is no difference");
}

void tell_how_to_undo(const Arguments& arguments, const Json& result) {
  tell_if_dry_run(result);
  if (result["undo_version"].is_null()) return;
  const std::string below =
      arguments.has(kPathInStore) ? " " + shell_word(arguments[kPathInStore]) : "";
  tell(fmt::format("to undo this: ckptfs restore {}{} {}", shell_word(arguments["DIR"]), below,
                   result["undo_version"].dump()));
}

}  // namespace ckptfs::cli
