#include <unistd.h>

#include "ckptfs/base/units.h"
#include "ckptfs/fs/owner.h"
#include "history_json.h"

namespace ckptfs::admin {
namespace {

Json json_of(const remote::Following& following) {
  const std::string& host = following.writer_host;
  return {{"writer_host", host.empty() ? Json() : Json(as_utf8(host))},
          {"checked_seconds_ago", following.checked_seconds_ago}};
}

Json json_of(const remote::State& state) {
  return {{"url", state.url},
          {"encrypted", state.encrypted},
          {"backlog_bytes", state.backlog_bytes},
          {"backlog_seconds", state.backlog_seconds},
          {"cache_size_bytes", state.cache_size},
          {"cached_bytes", state.cached_bytes},
          {"uploaded_bytes", state.uploaded_bytes},
          {"downloaded_bytes", state.downloaded_bytes},
          {"following", state.following ? json_of(*state.following) : Json()},
          {"requests",
           {{"put", state.puts},
            {"get", state.gets},
            {"list", state.lists},
            {"delete", state.deletes}}}};
}

Json json_of(const std::vector<cluster::Member>& members) {
  Json mounts = Json::array();
  for (const cluster::Member& member : members) {
    mounts.push_back({{"host", as_utf8(member.membership.host)},
                      {"pid", member.membership.process},
                      {"purpose", as_utf8(member.membership.purpose)},
                      {"since", utc_text(member.joined)},
                      {"lease_seconds_left", member.seconds_left},
                      {"leads", member.leads},
                      {"is_this_one", member.is_this_one}});
  }
  return mounts;
}

Json json_of(const volume::Report::Database& database) {
  const cluster::DatabaseTraffic& traffic = database.traffic;
  return {{"url", as_utf8(database.name)},
          {"transactions", traffic.commits},
          {"conflicts", traffic.conflicts},
          {"reads", traffic.reads}};
}

// Paths reveal a directory's contents, so only its owner and the store's owner see each action.
Json auto_heal_events_of(const Context& context) {
  const checkpoints::AutoHealEvents events = context.volume.checkpoints().auto_heal_events();
  Json newest = Json::array();
  for (const checkpoints::AutoHealEvent& event : events.newest) {
    if (event.owner != context.caller.uid && !fs::owns_the_store(context.caller.uid)) continue;
    newest.push_back({{"action", event.action},
                      {"path", as_utf8(event.path)},
                      {"reason", as_utf8(event.reason)},
                      {"time", utc_text(event.time)},
                      {"age_seconds", age_seconds(event.time)}});
  }
  return {{"on", context.volume.checkpoints().heals_by_itself()},
          {"action_count", events.count},
          {"actions", std::move(newest)}};
}

}  // namespace

Result<Json> retired_packs(store::Inspector& inspector, store::Retired reason) {
  const store::RetiredTotals totals = TRY(inspector.retired_totals(reason));
  return Json{{"packs", totals.packs},
              {"bytes", totals.bytes},
              {"until", totals.packs > 0 ? Json(utc_text(totals.last_due)) : Json()}};
}

Json local_status(volume::Volume& volume) {
  const volume::Report report = volume.status();
  const store::Activity& activity = report.activity;
  const size_t queued_changes = report.queued_changes;
  const size_t uncommitted_files = volume.live().uncommitted_files();
  const Result<Capacity> capacity = volume.store().capacity();

  Json errors = json_of_names(report.errors);
  if (!capacity) errors.push_back(as_utf8(capacity.error().message));

  return {{"store", as_utf8(volume.folder().path())},
          {"pid", ::getpid()},
          {"buffer_bytes", activity.buffer_size},
          {"buffered_bytes", activity.buffered_bytes},
          {"packing_bytes", activity.packing_bytes},
          {"spooled_bytes", activity.spooled_bytes},
          {"queued_changes", queued_changes},
          {"uncommitted_files", uncommitted_files},
          {"durable", queued_changes == 0 && uncommitted_files == 0},
          {"durability_lag_seconds", report.lag_seconds},
          {"written_bytes", activity.written_bytes},
          {"read_bytes", activity.read_bytes},
          {"writers_waited_seconds", activity.writers_waited_seconds},
          {"ingested_bytes", activity.ingested_bytes},
          {"duplicate_bytes", activity.duplicate_bytes},
          {"compression_saved_bytes", activity.compression_saved_bytes},
          {"delta_saved_bytes", activity.delta_saved_bytes},
          {"cache_hits", activity.cache_hits},
          {"cache_misses", activity.cache_misses},
          {"interrupted_saves", volume.live().interrupted_saves()},
          {"damaged_chunks", activity.damaged_chunks},
          {"mended_packs", report.mended_packs()},
          {"backup_overdue", !report.overdue_backup.empty()},
          {"evictions", volume.history().evictions()},
          {"available_bytes", capacity.value_or(Capacity()).available_bytes},
          {"bucket", report.bucket ? json_of(*report.bucket) : Json()},
          {"database", report.database ? json_of(*report.database) : Json()},
          {"errors", std::move(errors)}};
}

Result<Json> run_status(const Context& context, const Json& /*request*/) {
  Json status = local_status(context.volume);
  status["files_awaiting_deltas"] = TRY(context.volume.checkpoints().unpaired_files());
  status["set_aside"] =
      TRY(retired_packs(*context.volume.store().inspector(), store::Retired::set_aside));
  status["auto_heal"] = auto_heal_events_of(context);
  const auto members = TRY(context.volume.members());
  status["mounts"] = members ? json_of(*members) : Json();
  if (context.daemon != nullptr) context.daemon->add_to_status(status);
  return status;
}

Result<Json> run_restart(const Context& context, const Json& /*request*/) {
  if (context.daemon == nullptr) return fail(Errc::invalid, "the store is not mounted");
  TRY(context.daemon->restart());
  return Json{{"pid", ::getpid()}};
}

}  // namespace ckptfs::admin
