#include "ask.h"

namespace ckptfs::cli {
namespace {

void print(const Json& status) {
  const std::string pending = fmt::format(
      "{}, {}, {} in open packs", counted(status["queued_changes"], "queued change"),
      counted(status["uncommitted_files"], "open file"), size_text(status["packing_bytes"]));
  std::vector<Row> rows = {
      {"store", status["store"]},
      {"daemon", "process " + status["pid"].dump()},
      {"buffered",
       size_text(status["buffered_bytes"]) + " of " + size_text(status["buffer_bytes"])},
      {"not yet durable", status["durable"] == true ? "nothing" : pending},
      {"taken in",
       fmt::format("{} since mounting, of which {} were duplicates",
                   size_text(status["ingested_bytes"]), size_text(status["duplicate_bytes"]))},
      {"awaiting deltas", counted(status["files_awaiting_deltas"], "file")},
      {"space left", size_text(status["available_bytes"])}};
  for (const Json& error : status["errors"]) rows.push_back({"error", error});
  if (status["errors"].empty()) rows.push_back({"errors", "none"});
  print_table(rows, "ll");
}

Status run(const Arguments& arguments) {
  print_result(arguments, TRY(ask_mount(arguments["PATH"], {{"command", "status"}}, "asking")),
               print);
  return {};
}

}  // namespace

Command status_command() {
  return {"status",
          "Show what is buffered, what is not yet durable, and any errors",
          {positional("PATH", "Anything in the mount"), json_flag()},
          run};
}

}  // namespace ckptfs::cli
