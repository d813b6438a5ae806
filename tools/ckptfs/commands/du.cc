#include "ask.h"

namespace ckptfs::cli {
namespace {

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
  for (const char* holder : {"live", "history", "snapshots"}) {
    rows.push_back({holder, size_text(usage[holder]["stored_bytes"]),
                    size_text(usage[holder]["would_free_bytes"])});
  }
  rows.push_back({"all three", "", size_text(usage["all_would_free_bytes"])});
  if (usage["held_above_bytes"] > 0) {
    rows.push_back(
        {"and later, with the versions above", "", size_text(usage["held_above_bytes"])});
  }

  const Json& store = usage["store"];
  rows.insert(rows.end(), {{},
                           {"the whole store"},
                           {"  " + counted(store["packs"], "pack"), size_text(store["pack_bytes"])},
                           {"  of that, freed", size_text(store["dead_bytes"])},
                           {"  metadata", size_text(store["metadata_bytes"])}});
  print_table(rows, "lrr");
}

Status run(const Arguments& arguments) {
  const Json request = {{"command", "du"}};
  print_result(arguments,
               TRY(ask_mount_or_store(arguments["PATH"], arguments, request, "measuring")), print);
  return {};
}

}  // namespace

Command du_command() {
  return {"du",
          "Show bytes written against bytes stored, and what saved how much",
          {positional("PATH", "A file or directory in a mount, or a store that is not mounted"),
           json_flag()},
          run};
}

}  // namespace ckptfs::cli
