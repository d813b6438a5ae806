#include <unistd.h>

#include "ckptfs/base/units.h"
#include "ckptfs/fs/owner.h"
#include "history_json.h"

namespace ckptfs::admin {
namespace {

Json json_of(const remote::State& state) {
  return {{"url", state.url},
          {"encrypted", state.encrypted},
          {"backlog_bytes", state.backlog_bytes},
          {"backlog_seconds", state.backlog_seconds},
          {"cache_size_bytes", state.cache_size},
          {"cached_bytes", state.cached_bytes},
          {"uploaded_bytes", state.uploaded_bytes},
          {"downloaded_bytes", state.downloaded_bytes},
          {"requests",
           {{"put", state.puts},
            {"get", state.gets},
            {"list", state.lists},
            {"delete", state.deletes}}}};
}

Result<Json> mounts_of(kv::SharedEngine& engine) {
  Json mounts = Json::array();
  for (const kv::Member& member : TRY(engine.members())) {
    mounts.push_back({{"host", as_utf8(member.membership.host)},
                      {"pid", member.membership.process},
                      {"purpose", as_utf8(member.membership.purpose)},
                      {"since", utc_text(member.joined)},
                      {"lease_seconds_left", member.seconds_left},
                      {"leads", member.leads},
                      {"is_this_one", member.id == engine.own_id()}});
  }
  return mounts;
}

Json database_of(remote::SharedStore& shared) {
  const kv::DatabaseTraffic traffic = shared.engine().traffic();
  return {{"url", as_utf8(shared.database_name())},
          {"transactions", traffic.commits},
          {"conflicts", traffic.conflicts},
          {"reads", traffic.reads}};
}

Json errors_of(fs::Volume& volume, const store::Activity& activity) {
  Json errors = Json::array();
  const auto note = [&](const Status& status) {
    if (!status) errors.push_back(as_utf8(status.error().message));
  };
  note(volume.health().check());
  if (volume.space().waiting_for_room()) {
    errors.push_back("the store's disk is full: commits are waiting for free space on it");
  }
  if (activity.damaged_reads > 0) {
    errors.push_back(fmt::format("{} reads met damaged chunks; ckptfs check names the files",
                                 activity.damaged_reads));
  }
  if (const kv::Peers* peers = volume.peers()) note(peers->check());
  return errors;
}

// A path says what is in a directory, so each is for that directory's owner.
Json acts_of(const Context& context) {
  const checkpoints::Acts acts = context.checkpoints.acts();
  Json newest = Json::array();
  for (const checkpoints::Act& act : acts.newest) {
    if (act.owner != context.caller.uid && !fs::owns_the_store(context.caller.uid)) continue;
    newest.push_back({{"action", act.action},
                      {"path", as_utf8(act.path)},
                      {"reason", as_utf8(act.reason)},
                      {"time", utc_text(act.time)},
                      {"age_seconds", age_seconds(act.time)}});
  }
  return {{"on", context.checkpoints.heals_by_itself()},
          {"action_count", acts.count},
          {"actions", std::move(newest)}};
}

}  // namespace

Json local_status(fs::Volume& volume) {
  const store::Activity activity = volume.store().activity();
  const size_t queued_changes = volume.queued_changes();
  const size_t uncommitted_files = volume.filesystem().uncommitted_files();
  const Result<Capacity> capacity = volume.store().capacity();

  Json errors = errors_of(volume, activity);
  if (!capacity) errors.push_back(as_utf8(capacity.error().message));
  Json bucket;
  Json database;
  if (const remote::Replica* replica = volume.replica()) {
    const remote::State state = replica->state();
    bucket = json_of(state);
    for (const std::string& error : state.errors) errors.push_back(as_utf8(error));
  }
  if (remote::SharedStore* shared = volume.shared()) {
    bucket = json_of(shared->state());
    database = database_of(*shared);
  }
  return {{"store", as_utf8(volume.folder().path())},
          {"pid", ::getpid()},
          {"buffer_bytes", activity.buffer_size},
          {"buffered_bytes", activity.buffered_bytes},
          {"packing_bytes", activity.packing_bytes},
          {"queued_changes", queued_changes},
          {"uncommitted_files", uncommitted_files},
          {"durable", queued_changes == 0 && uncommitted_files == 0},
          {"durability_lag_seconds", volume.lag_seconds()},
          {"written_bytes", activity.written_bytes},
          {"read_bytes", activity.read_bytes},
          {"writers_waited_seconds", activity.writers_waited_seconds},
          {"ingested_bytes", activity.ingested_bytes},
          {"duplicate_bytes", activity.duplicate_bytes},
          {"compression_saved_bytes", activity.compression_saved_bytes},
          {"delta_saved_bytes", activity.delta_saved_bytes},
          {"cache_hits", activity.cache_hits},
          {"cache_misses", activity.cache_misses},
          {"interrupted_saves", volume.filesystem().interrupted_saves()},
          {"damaged_chunks", activity.damaged_chunks},
          {"available_bytes", capacity.value_or(Capacity()).available_bytes},
          {"bucket", std::move(bucket)},
          {"database", std::move(database)},
          {"errors", std::move(errors)}};
}

Result<Json> run_status(const Context& context, const Json& /*request*/) {
  Json status = local_status(context.volume);
  status["files_awaiting_deltas"] = TRY(context.history().unpaired_files());
  status["auto_heal"] = acts_of(context);
  remote::SharedStore* const shared = context.volume.shared();
  status["mounts"] = shared != nullptr ? TRY(mounts_of(shared->engine())) : Json();
  return status;
}

}  // namespace ckptfs::admin
