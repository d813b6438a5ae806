#include "ask.h"
#include "bucket_options.h"
#include "ckptfs/admin/closed_store.h"
#include "ckptfs/fuse/mounts.h"
#include "mount_settings.h"

namespace ckptfs::cli {
namespace {

void print_repair(const Json& result) {
  const Json& repair = result["repair"];
  const bool dry_run = repair["dry_run"];
  for (const Json& name : repair["restored_files"])
    fmt::print("{} {} from its copy\n", dry_run ? "would restore" : "restored",
               name.get<std::string>());
  if (!repair["database_fault"].is_null()) {
    const Json& moment = repair["came_back_to"];
    fmt::print("{}\nthe tree {} back as it was{}; {}\n",
               repair["database_fault"].get<std::string>(), dry_run ? "would come" : "is",
               moment.is_null() ? "" : " at " + moment.get<std::string>(),
               repair["rolls_back"] == false ? "no later change is known"
               : dry_run ? "later changes would be lost, so that takes --allow-rollback"
                         : "later changes are lost");
  }
  if (!repair["set_aside"].is_null()) {
    fmt::print("the damaged database is now {}\n", repair["set_aside"].get<std::string>());
  }
  fmt::print("{} {}\n", dry_run ? "would mend" : "mended",
             counted(repair["mended_records"], "record"));
  if (repair["unknown_packs"] > 0) {
    fmt::print(
        "{} {} that the database does not know, for 7 days; a newer copy of it may have saves "
        "there\n",
        dry_run ? "would set aside" : "set aside", counted(repair["unknown_packs"], "whole pack"));
  }
}

void print(const Json& result) {
  if (result.contains("repair")) print_repair(result);
  std::vector<Row> rows;
  const auto note_unlisted = [&](const char* label, const char* list, const char* count) {
    const uint64_t more = result[count].get<uint64_t>() - result[list].size();
    if (more > 0) rows.push_back({label, fmt::format("and {} more", more)});
  };
  for (const char* list : {"damaged", "damaged_history"}) {
    for (const Json& file : result[list]) {
      rows.push_back(
          {"damaged", file["path"].get<std::string>() + ": " + file["cause"].get<std::string>()});
    }
    note_unlisted("damaged", list, (std::string(list) + "_count").c_str());
  }
  for (const Json& path : result["interrupted"]) rows.push_back({"interrupted", path});
  note_unlisted("interrupted", "interrupted", "interrupted_count");
  for (const Json& problem : result["problems"]) rows.push_back({"problem", problem});
  note_unlisted("problem", "problems", "problem_count");
  print_table(rows, "ll");
  if (const uint64_t mended = result.value("mended_packs", 0UL); mended > 0)
    fmt::print("parity has mended {}\n", counted(mended, "damaged pack"));
  fmt::print("checked {} ({}), {}: {}\n", counted(result["files"], "file"),
             size_text(result["bytes"]),
             result["read_data"] == true ? "reading every byte" : "without reading their data",
             result["ok"] == true ? "no damage"
             : result["damaged"].empty() && result["damaged_history"].empty()
                 ? "no damaged file, but PROBLEMS"
                 : "DAMAGED");
}

Status run(const Arguments& arguments) {
  const Json request = {{"command", "check"},
                        {"read_data", arguments.has("--read-data")},
                        {"rewrite", arguments.has("--repair")}};
  if (arguments.has("--allow-rollback") && !arguments.has("--repair"))
    return fail(Errc::invalid, "--allow-rollback goes with --repair");
  Json repair;
  if (arguments.has("--repair")) {
    const std::string store = fuse::resolve_path(arguments["PATH"]);
    if (is_url(arguments["PATH"]))
      return fail(Errc::invalid,
                  "--repair needs a store's folder; for a bucket, see ckptfs recover");
    if (const std::optional<fuse::Mount> mount = fuse::mount_holding(store)) {
      return fail(Errc::busy,
                  "--repair needs the store not mounted: run ckptfs umount {}, and then check {}",
                  mount->mountpoint, mount->store);
    }
    const remote::Options bucket = TRY(bucket_options_of(arguments));
    repair = TRY(admin::repair_store(
        store, bucket, {arguments.has("--dry-run"), arguments.has("--allow-rollback")}));
    if (arguments.has("--dry-run")) {
      print_result(arguments, {{"repair", repair}}, print_repair);
      return {};
    }
  }
  Json result = TRY(ask_mount_or_store(arguments["PATH"], arguments, request, "checking"));
  if (!repair.is_null()) result["repair"] = repair;
  print_result(arguments, result, print);
  if (result["ok"] == true) return {};
  return fail(Errc::corrupt, "found {}, {} more in history, and {}",
              counted(result["damaged_count"], "damaged file"),
              result["damaged_history_count"].dump(),
              counted(result["problem_count"], "other problem"));
}

Result<Arguments> complete(const Arguments& given) {
  if (!given.has("PATH") && !given.has("--config"))
    return fail(Errc::invalid, "PATH is required, or --config FILE");
  return complete_path(given);
}

}  // namespace

Command check_command() {
  return {"check",
          "Look for damage, and name the files that it affects",
          {optional_positional(
               "PATH", "Something in a mount, a store that is not mounted, or s3://bucket/prefix"),
           flag("--read-data", "Also read every chunk and compare its SHA-256"),
           flag("--repair", "First mend what can be derived, and restore a lost database"),
           flag("--dry-run", "With --repair, only say what that would do"),
           flag("--allow-rollback", "With --repair, accept losing changes that no copy has"),
           key_file_option(), instance_credentials_flag(),
           config_option("A mount's config file, in place of PATH"), json_flag()},
          run,
          {},
          complete};
}

}  // namespace ckptfs::cli
