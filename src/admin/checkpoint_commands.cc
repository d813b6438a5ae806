// The commands about checkpoints, from and to JSON.

#include "ckptfs/base/hash.h"
#include "ckptfs/base/units.h"
#include "ckptfs/checkpoints/commands.h"
#include "history_json.h"

namespace ckptfs::admin {
namespace {

std::string shown(const std::string& path) { return path.empty() ? "." : as_utf8(path); }

Json json_of(const checkpoints::CheckpointInfo& listed) {
  return {{"path", shown(listed.path)},
          {"step", listed.step ? Json(*listed.step) : Json()},
          {"state", describe(listed.state)},
          {"reason", listed.reason.empty() ? Json() : Json(as_utf8(listed.reason))},
          {"uploaded", listed.uploaded ? Json(*listed.uploaded) : Json()},
          {"files", listed.files},
          {"bytes", listed.bytes},
          {"time", utc_text(listed.time)},
          {"age_seconds", age_seconds(listed.time)}};
}

// Adds what keeps a follower behind its writer, or with `of_uploads` a bucket behind this mount.
Json with_hindrance(Json result, const Context& context, bool of_uploads = false) {
  if (!of_uploads && !context.volume.is_follower()) return result;
  const volume::Report report = context.volume.status();
  const auto& errors = of_uploads || !report.bucket ? report.errors : report.bucket->errors;
  if (!errors.empty()) result["hindrance"] = as_utf8(errors.front());
  return result;
}

Result<Json> undo_healing(const Context& context, const Json& request, uint64_t healing) {
  Listing changes{kMaxChangesListed};
  TRY(context.volume.checkpoints().undo_healing(request_of(context, request), healing,
                                                into(changes)));
  return Json{{"dry_run", flag(request, "dry_run")},
              {"change_count", changes.count},
              {"changes", std::move(changes.items)}};
}

}  // namespace

Result<Json> run_ls(const Context& context, const Json& request) {
  Listing all{kMaxChangesListed};
  TRY(context.volume.checkpoints().list(
      request_of(context, request),
      [&](const checkpoints::CheckpointInfo& listed) { all.add(json_of(listed)); }));
  return with_hindrance({{"checkpoint_count", all.count}, {"checkpoints", std::move(all.items)}},
                        context);
}

Result<Json> run_latest(const Context& context, const Json& request) {
  const checkpoints::Latest found = TRY(context.volume.checkpoints().latest(
      request_of(context, request), bytes_field(request, "pattern")));
  Json passed_over = Json::array();
  for (const checkpoints::CheckpointInfo& listed : found.passed_over)
    passed_over.push_back(json_of(listed));
  return with_hindrance({{"path", found.path ? Json(to_hex(bytes_of(*found.path))) : Json()},
                         {"passed_over", std::move(passed_over)}},
                        context);
}

// Each request describes the whole watch, so that any daemon can answer it.
Result<Json> run_wait(const Context& context, const Json& request) {
  if (context.kept == nullptr) return fail(Errc::invalid, "wait needs a mount");
  const uint64_t known = number(request, "watch").value_or(0);
  if (!*context.kept) {
    checkpoints::WatchOptions options{.all = flag(request, "all"),
                                      .uploaded = flag(request, "uploaded"),
                                      .holds = flag(request, "holds"),
                                      .path_in_mount = bytes_field(request, "path_in_mount"),
                                      .resume = known};
    if (request.contains("after")) options.after = bytes_field(request, "after");
    *context.kept = TRY(context.volume.checkpoints().watch(request_of(context, request), options));
  }
  auto& watch = *static_cast<checkpoints::Watch*>(context.kept->get());
  const auto [next, notes] =
      TRY(watch.poll(watch.id() == known ? number(request, "done").value_or(0) : 0));
  Json result = {{"watch", watch.id()}, {"notes", json_of_names(notes)}, {"next", Json()}};
  if (next) {
    result["next"] = {{"number", next->number},
                      {"path", to_hex(bytes_of(next->info.path))},
                      {"hold", next->hold},
                      {"checkpoint", json_of(next->info)}};
  }
  return with_hindrance(std::move(result), context, flag(request, "uploaded"));
}

Result<Json> run_heal(const Context& context, const Json& request) {
  if (const std::optional<uint64_t> healing = number(request, "undo"))
    return undo_healing(context, request, *healing);
  Listing actions{kMaxChangesListed};
  const auto add = [&](const checkpoints::Healing& one) {
    actions.add({{"action", describe(one.action)},
                 {"path", shown(one.path)},
                 {"reason", as_utf8(one.reason)},
                 {"version", or_null(one.version)},
                 {"changed", json_of_names(one.changed)}});
  };
  const checkpoints::Healed healed =
      TRY(context.volume.checkpoints().heal(request_of(context, request), add));
  return Json{{"dry_run", flag(request, "dry_run")},
              {"healing", or_null(healed.number)},
              {"undo_version", or_null(healed.undo_version)},
              {"action_count", actions.count},
              {"actions", std::move(actions.items)}};
}

}  // namespace ckptfs::admin
