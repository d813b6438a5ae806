#include <unistd.h>

#include <thread>

#include "listings.h"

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
  if (const Json following = bucket.value("following", Json()); following.is_object()) {
    const Json& host = following["writer_host"];
    rows.push_back(
        {"following",
         fmt::format("{}; up to date as of {:.0f} s ago",
                     host.is_null() ? "no writer now" : "the writer on " + host.get<std::string>(),
                     following["checked_seconds_ago"].get<double>())});
  } else {
    rows.push_back({"not yet uploaded", bucket["backlog_bytes"] == 0 ? "nothing" : backlog});
  }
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

void add_healing(const Json& healing, std::vector<Row>& rows) {
  rows.push_back(
      {"auto-heal", fmt::format("{}; {} since mounting", healing["on"] == true ? "on" : "off",
                                counted(healing["action_count"], "action"))});
  for (const Json& act : healing["actions"]) {
    rows.push_back(
        {"", fmt::format("{}: {} {}: {}", age_text(act), act["action"].get<std::string>(),
                         act["path"].get<std::string>(), act["reason"].get<std::string>())});
  }
}

std::string savings_of(const Json& status) {
  return fmt::format(
      "{} by deduplication, {} by compression, {} by deltas", size_text(status["duplicate_bytes"]),
      size_text(status["compression_saved_bytes"]), size_text(status["delta_saved_bytes"]));
}

std::string daemon_text(const Json& status) {
  std::string text = "process " + status["pid"].dump();
  if (status.value("restarts", 0) > 0) text += ", after " + counted(status["restarts"], "restart");
  if (const Json crash = status.value("last_crash", Json()); crash.is_string())
    text += "; of the last daemon: " + crash.get<std::string>();
  return text;
}

std::vector<Row> rows_of(const Json& status) {
  const std::string pending = fmt::format("{}, {}, {} in open packs; the oldest from {:.1f} s ago",
                                          counted(status["queued_changes"], "queued change"),
                                          counted(status["uncommitted_files"], "open file"),
                                          size_text(status["packing_bytes"]),
                                          status["durability_lag_seconds"].get<double>());
  std::vector<Row> rows = {
      {"store", status["store"]},
      {"daemon", daemon_text(status)},
      {"buffered",
       size_text(status["buffered_bytes"]) + " of " + size_text(status["buffer_bytes"])},
      {"not yet durable", status["durable"] == true ? "nothing" : pending},
      {"since mounting",
       fmt::format("{} written, {} read; writers waited {:.1f} s",
                   size_text(status["written_bytes"]), size_text(status["read_bytes"]),
                   status["writers_waited_seconds"].get<double>())},
      {"saved", savings_of(status)},
      {"chunk cache", fmt::format("{}, {} missed", counted(status["cache_hits"], "hit"),
                                  status["cache_misses"].dump())},
      {"mishaps", counted(status["interrupted_saves"], "interrupted save") + ", " +
                      counted(status["damaged_chunks"], "damaged chunk") + ", " +
                      counted(status.value("mended_packs", 0), "mended pack")},
      {"history", counted(status["evictions"], "eviction") + " for lack of space"},
      {"awaiting deltas", counted(status["files_awaiting_deltas"], "file")}};
  if (const Json aside = status.value("set_aside", Json());
      aside.is_object() && aside["packs"] > 0) {
    rows.push_back(
        {"set aside", fmt::format("{} ({}) that the database does not know, until {}",
                                  counted(aside["packs"], "pack"), size_text(aside["bytes"]),
                                  aside["until"].get<std::string>())});
  }
  add_healing(status.at("auto_heal"), rows);
  if (status["bucket"].is_null()) {
    rows.push_back({"space left", size_text(status["available_bytes"])});
  } else {
    add_bucket(status["bucket"], rows);
  }
  if (!status["database"].is_null()) add_sharing(status, rows);
  for (const Json& error : status["errors"]) rows.push_back({"error", error});
  if (status["errors"].empty()) rows.push_back({"errors", "none"});
  return rows;
}

Row rates_between(const Json& before, const Json& now, double seconds) {
  const auto rate = [&](const char* field) {
    // The counts start again with another daemon.
    return std::max(0.0, now[field].get<double>() - before[field].get<double>()) / seconds;
  };
  return {"now", fmt::format("writing {}/s, reading {}/s, {:.1f} writers waiting",
                             format_size(static_cast<uint64_t>(rate("written_bytes"))),
                             format_size(static_cast<uint64_t>(rate("read_bytes"))),
                             rate("writers_waited_seconds"))};
}

Result<Json> ask(const Arguments& arguments) {
  return ask_mount(arguments["PATH"], {{"command", "status"}}, "asking");
}

Status watch(const Arguments& arguments) {
  const char* const separator = ::isatty(STDOUT_FILENO) != 0 ? "\x1b[H\x1b[J" : "\n";
  Json before;
  for (Deadline then;; std::this_thread::sleep_for(std::chrono::seconds(1))) {
    const Json status = TRY(ask(arguments));
    if (before.is_null()) before = status;
    const Deadline now = ckptfs::now();
    const std::chrono::duration<double> elapsed = now - std::exchange(then, now);
    if (arguments.has("--json")) {
      fmt::print("{}\n", status.dump());
    } else {
      std::vector<Row> rows = rows_of(status);
      rows.insert(rows.begin() + 2, rates_between(before, status, elapsed.count()));
      fmt::print("{}", separator);
      print_table(rows, "ll");
    }
    if (std::fflush(stdout) != 0) return fail_errno(errno, "cannot write the result");
    before = status;
  }
}

Status run(const Arguments& arguments) {
  if (arguments.has("--watch")) return watch(arguments);
  print_result(arguments, TRY(ask(arguments)),
               [](const Json& status) { print_table(rows_of(status), "ll"); });
  return {};
}

}  // namespace

Command status_command() {
  return {"status",
          "Show what is buffered, what is not yet durable or uploaded, and any errors",
          {positional("PATH", "Anything in the mount"),
           flag("--watch", "Show it anew each second, with rates, until interrupted"), json_flag()},
          run};
}

}  // namespace ckptfs::cli
