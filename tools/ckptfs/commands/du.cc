#include "ask.h"

namespace ckptfs::cli {
namespace {

void print_children(const Json& usage) {
  std::vector<Row> rows = {{"LIVE", "SUPERSEDED", "TRASH", "SNAPSHOTS", ""}};
  for (const Json& child : usage["children"]) {
    rows.push_back({size_text(child["live_bytes"]), size_text(child["superseded_bytes"]),
                    size_text(child["trash_bytes"]), size_text(child["snapshots_bytes"]),
                    child["name"]});
  }
  print_table(rows, "rrrrl");
}

void print(const Json& usage) {
  const double written = usage["written_bytes"];
  const auto row = [&](std::string label, const Json& bytes) -> Row {
    const std::string share = fmt::format("{:.1f}%", 100 * bytes.get<double>() / written);
    return {std::move(label), size_text(bytes), written > 0 ? share : ""};
  };
  std::vector<Row> rows = {
      row("written, in " + counted(usage["files"], "file"), usage["written_bytes"])};
  for (const auto& [cause, bytes] : usage["saved_bytes"].items()) {
    if (bytes > 0 || bytes < -1024 || cause == "deduplication")
      rows.push_back(row("  saved by " + cause, bytes));
  }
  rows.push_back(row("stored", usage["stored_bytes"]));

  rows.insert(rows.end(), {{}, {"", "stored", "deleting frees"}});
  for (const std::string holder : {"live", "history", "superseded", "trash", "snapshots"}) {
    const bool is_part = holder == "superseded" || holder == "trash";
    rows.push_back({is_part ? "  " + holder : holder, size_text(usage[holder]["stored_bytes"]),
                    size_text(usage[holder]["would_free_bytes"])});
  }
  rows.push_back({"all three", "", size_text(usage["all_would_free_bytes"])});
  if (usage["held_above_bytes"] > 0) {
    rows.push_back(
        {"and later, with the versions above", "", size_text(usage["held_above_bytes"])});
  }

  const Json& store = usage["store"];
  if (store.is_null()) return print_table(rows, "lrr");
  rows.insert(rows.end(), {{},
                           {"the whole store"},
                           {"  " + counted(store["packs"], "pack"), size_text(store["pack_bytes"])},
                           {"  of that, freed", size_text(store["dead_bytes"])}});
  for (const auto& [field, label] :
       {std::pair("kept_freed", "freed, and kept"), std::pair("set_aside", "set aside")}) {
    const Json packs = store.value(field, Json());
    if (packs.is_object() && packs["packs"] > 0)
      rows.push_back({fmt::format("  {} until {}", label, packs["until"].get<std::string>()),
                      size_text(packs["bytes"])});
  }
  rows.push_back({"  metadata", size_text(store["metadata_bytes"])});
  rows.push_back({"  its backup", size_text(store.value("backup_bytes", 0UL))});
  print_table(rows, "lrr");
}

Status run(const Arguments& arguments) {
  const Json request = {{"command", "du"}, {"children", arguments.has("--children")}};
  print_result(arguments,
               TRY(ask_mount_or_store(arguments["PATH"], arguments, request, "measuring")),
               arguments.has("--children") ? print_children : print);
  return {};
}

}  // namespace

Command du_command() {
  return {.name = "du",
          .summary = "Show bytes written against bytes stored, and what saved how much",
          .parameters = in_mount_or_store(
              positional("PATH", "A file or directory in a mount"),
              {flag("--children", "Show where the space is, by each name in the directory"),
               json_flag()}),
          .run = run,
          .complete = check_path_in_store};
}

}  // namespace ckptfs::cli
