#include "ask.h"

namespace ckptfs::cli {
namespace {

void add_bucket(const Json& bucket, std::vector<Row>& rows) {
  const std::string backlog =
      fmt::format("{}, the oldest from {:.0f} s ago", size_text(bucket["backlog_bytes"]),
                  bucket["backlog_seconds"].get<double>());
  uint64_t requests = 0;
  for (const Json& count : bucket["requests"]) requests += count.get<uint64_t>();
  rows.push_back({"bucket", bucket["url"].get<std::string>() +
                                (bucket["encrypted"] == true ? ", encrypted" : "")});
  rows.push_back({"not yet uploaded", bucket["backlog_bytes"] == 0 ? "nothing" : backlog});
  rows.push_back({"cached", size_text(bucket["cached_bytes"]) + " of " +
                                size_text(bucket["cache_size_bytes"])});
  rows.push_back(
      {"traffic",
       fmt::format("{} up and {} down since mounting, in {}", size_text(bucket["uploaded_bytes"]),
                   size_text(bucket["downloaded_bytes"]), counted(requests, "request"))});
}

void add_sharing(const Json& status, std::vector<Row>& rows) {
  const Json& database = status["database"];
  rows.push_back(
      {"database", fmt::format("{}; {} and {} since mounting", database["url"].get<std::string>(),
                               counted(database["transactions"], "transaction"),
                               counted(database["reads"], "read"))});
  for (const Json& mount : status["mounts"]) {
    rows.push_back(
        {"in use by", fmt::format("{}, process {}, {}{}{}{}", mount["host"].get<std::string>(),
                                  mount["pid"].dump(), mount["purpose"].get<std::string>(),
                                  mount["is_this_one"] == true ? " (this one)" : "",
                                  mount["leads"] == true ? ", does the background work" : "",
                                  mount["lease_seconds_left"] < 0 ? ", has fallen silent" : "")});
  }
}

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
      {"awaiting deltas", counted(status["files_awaiting_deltas"], "file")}};
  if (status["bucket"].is_null()) {
    rows.push_back({"space left", size_text(status["available_bytes"])});
  } else {
    add_bucket(status["bucket"], rows);
  }
  if (!status.value("database", Json()).is_null()) add_sharing(status, rows);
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
          "Show what is buffered, what is not yet durable or uploaded, and any errors",
          {positional("PATH", "Anything in the mount"), json_flag()},
          run};
}

}  // namespace ckptfs::cli
