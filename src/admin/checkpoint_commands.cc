// The commands about checkpoints, from and to JSON.

#include "ckptfs/base/hash.h"
#include "ckptfs/base/units.h"
#include "ckptfs/checkpoints/commands.h"
#include "history_json.h"

namespace ckptfs::admin {
namespace {

std::string shown(const std::string& path) { return path.empty() ? "." : as_utf8(path); }

template <class T>
Json if_known(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}
Json unless_empty(const std::string& text) { return text.empty() ? Json() : Json(as_utf8(text)); }

Json json_of(const checkpoints::CheckpointInfo& listed) {
  Json fields = {{"path", shown(listed.path)},
                 {"step", if_known(listed.step)},
                 {"state", describe(listed.state)},
                 {"reason", unless_empty(listed.reason)},
                 {"uploaded", if_known(listed.uploaded)},
                 {"files", listed.files},
                 {"bytes", listed.bytes},
                 {"time", utc_text(listed.time)},
                 {"age_seconds", age_seconds(listed.time)}};
  if (const auto& stats = listed.stats) {
    fields.update({{"not_finite", if_known(stats->not_finite)},
                   {"weights_not_finite", stats->norm ? Json(stats->weights_not_finite) : Json()},
                   {"diverged", stats->has_diverged},
                   {"norm", if_known(stats->norm)},
                   {"change", if_known(stats->change)},
                   {"unread", unless_empty(stats->unread)}});
  }
  return fields;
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
      [&](const checkpoints::CheckpointInfo& listed) { all.add(json_of(listed)); },
      flag(request, "stats")));
  return with_hindrance({{"checkpoint_count", all.count}, {"checkpoints", std::move(all.items)}},
                        context);
}

Result<Json> run_latest(const Context& context, const Json& request) {
  const checkpoints::Latest found = TRY(context.volume.checkpoints().latest(
      request_of(context, request), {bytes_field(request, "pattern"), flag(request, "finite")}));
  Json passed_over = Json::array();
  for (const checkpoints::CheckpointInfo& listed : found.passed_over)
    passed_over.push_back(json_of(listed));
  return with_hindrance({{"path", found.path ? Json(to_hex(bytes_of(*found.path))) : Json()},
                         {"passed_over", std::move(passed_over)},
                         {"unread", unless_empty(found.unread)}},
                        context);
}

Result<Json> run_thin(const Context& context, const Json& request) {
  checkpoints::ThinOptions options{.keep_last = number(request, "keep_last").value_or(1),
                                   .keep_every = number(request, "keep_every").value_or(0),
                                   .weights_only = flag(request, "weights_only")};
  for (const Json& path : request.value("keep", Json::array()))
    options.keep.push_back(bytes_field({{"path", path}}, "path"));
  const checkpoints::Thinned thinned =
      TRY(context.volume.checkpoints().thin(request_of(context, request), options));
  Json result = {{"dry_run", flag(request, "dry_run")},
                 {"weights_only", options.weights_only},
                 {"removed", Json::array()},
                 {"kept", Json::array()},
                 {"freed_bytes", thinned.freed_bytes},
                 {"freed_in_seconds", thinned.trash_seconds}};
  for (const checkpoints::Thinned::Item& one : thinned.items) {
    const std::string path = shown(one.checkpoint.path);
    if (one.removed.empty()) {
      result["kept"].push_back({{"path", path}, {"reason", one.why_kept}});
    } else {
      result["removed"].push_back(
          {{"path", path}, {"bytes", one.bytes}, {"paths", json_of_names(one.removed)}});
    }
  }
  return result;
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
