#include "writable_store.h"

#include <filesystem>

#include "ask.h"
#include "bucket_options.h"
#include "ckptfs/admin/closed_store.h"
#include "ckptfs/base/hash.h"
#include "ckptfs/base/log.h"
#include "ckptfs/fuse/mounts.h"
#include "ckptfs/mirror/mirror.h"
#include "ckptfs/remote/replica.h"
#include "daemon.h"
#include "follower_folder.h"
#include "mounting.h"

namespace ckptfs::cli {
namespace {

using volume::Folder;

// No program waits for it, so it only has to keep the workers busy.
constexpr uint64_t kCopyBuffer = 256 * kMiB;

// What the folder has that the bucket lacks. With `uploads`, Errc::denied if it is fenced.
Result<uint64_t> backlog_of(const std::string& folder, remote::Options bucket, bool uploads) {
  bucket.url.clear();
  bucket.uploads = uploads;
  volume::Config config{
      .path = folder,
      .want = Folder::Want::existing,
      .purpose = "open for a check",
      .on_locked = [&](const Folder&) { return log::to_file(Folder::log_path_of(folder)); },
      .bucket = bucket,
      .restores_database = true};
  config.store.collect_in_background = config.history.background = false;
  const auto volume = TRY(volume::Volume::open(config));
  TRY(volume->live().sync());
  return volume->status().backlog_bytes();
}

Status keep_aside(const std::string& folder, std::string_view why) {
  const std::string kept = fmt::format("{}.old-{}", folder, wall_time().seconds);
  TRY(system_disk().rename(folder, kept));
  tell(fmt::format("{}; this machine's copy is kept in {}, for ckptfs export or for you to remove",
                   why, kept));
  return {};
}

std::string saved_visits(const std::string& folder, const std::string& id) {
  return fmt::format("{}.visits-{:016x}", folder, fast_hash(bytes_of(id)));
}

// Whether the folder can go on as the bucket's writer. If not, it is taken out of the way.
Result<bool> is_current(const std::string& folder, const remote::Options& bucket,
                        const std::string& id) {
  if (Folder::features_of(system_disk(), folder).is(Errc::not_found)) return false;
  wait_for_last_user(folder);
  const auto config = remote::load_config(system_disk(), Folder::config_path_of(folder));
  if (!config || config->identity.id != id) {
    TRY(Folder::open(system_disk(), folder, Folder::Want::existing));  // Nobody may be using it.
    TRY(keep_aside(folder, bucket.url + " no longer holds the store that this machine had"));
    return false;
  }
  const Result<uint64_t> as_writer = backlog_of(folder, bucket, true);
  if (as_writer.is(Errc::corrupt)) {
    TRY(keep_aside(folder, as_writer.error().message));
  } else if (!as_writer.is(Errc::denied)) {
    TRY(as_writer);
  } else if (TRY(backlog_of(folder, bucket, false)) > 0) {
    TRY(keep_aside(folder,
                   "another machine took the store over before all was uploaded from here"));
  } else {
    // Without them, what the other machine has removed would come back from a directory here.
    (void)system_disk().rename(mirror::visits_in(folder), saved_visits(folder, id));
    // By way of another name, since half a store could be neither used nor recovered into.
    std::error_code ignored;
    std::filesystem::remove_all(folder + ".gone", ignored);
    TRY(system_disk().rename(folder, folder + ".gone"));
    std::filesystem::remove_all(folder + ".gone", ignored);
  }
  return as_writer.has_value();
}

Result<std::string> have_bucket(const Arguments& arguments) {
  remote::Options bucket = TRY(bucket_options_of(arguments));
  bucket.url = TRY(blob::CloudUrl::parse(arguments["STORE"])).text();
  const Result<remote::Found> found = remote::find_store(system_disk(), bucket);
  const bool is_new = found.is(Errc::not_found) && !arguments.is_on("--no-create");
  if (!is_new && !TRY(found).path.empty())
    return fail(Errc::invalid,
                "{0} is a path in the store {1}; name that, or make another store there with "
                "ckptfs init FOLDER --blobs {0}",
                bucket.url, found->url);

  const std::string parent = TRY(cache_folder(arguments, "stores"));
  if (std::error_code problem; !std::filesystem::create_directories(parent, problem) && problem)
    return fail(Errc::denied, "cannot make {}: {}; pass --cache-dir", parent, problem.message());
  std::string folder = fmt::format("{}/{:016x}", parent, fast_hash(bytes_of(bucket.url)));
  if (TRY(is_current(folder, bucket, is_new ? "" : found->id))) return folder;
  if (is_new) {
    TRY(admin::init_store(folder, bucket, "", "", [](uint64_t, uint64_t) {}));
    tell("made a store in " + bucket.url);
    return folder;
  }
  bucket.refuses_live_writer = !arguments.is_on("--take-over");
  TRY(with_progress_bar("recovering", Progress(), [&]() -> Status {
    TRY(admin::recover_store(folder, bucket, /*dry_run=*/false));
    return {};
  }));
  (void)system_disk().rename(saved_visits(folder, found->id), mirror::visits_in(folder));
  return folder;
}

}  // namespace

Parameter writable_store_parameter() {
  return {Parameter::Kind::positional, "STORE", "The store's folder, or its bucket's URL", "",
          [](const std::string& text) {
            return is_url(text) ? blobs_option().validate(text) : Status();
          }};
}

Parameter cache_dir_option() {
  return {Parameter::Kind::option, "--cache-dir",
          "Where a URL's local folder is kept (default: ~/.cache)", "DIR"};
}

Parameter take_over_flag() {
  return flag("--take-over", "Even while another machine is writing; its saves fail from then on");
}

Result<std::string> have_store(const Arguments& arguments) {
  const std::string& store = arguments["STORE"];
  if (is_url(store)) return have_bucket(arguments);
  TRY(check_new_store(store));
  for (const char* name : {"--cache-dir", "--take-over"}) {
    if (arguments.has(name)) return fail(Errc::invalid, "{} is for a URL, unlike {}", name, store);
  }
  return fuse::resolve_path(store);
}

Result<Json> change_store(const Arguments& arguments, const Json& request, std::string label) {
  std::string store = arguments["DIR"];
  Arguments::Values values = arguments.values();
  const bool is_dry = arguments.has("--dry-run");
  if (is_url(store)) {
    remote::Options bucket = TRY(bucket_options_of(arguments));
    bucket.url = store;
    const remote::Found found = TRY(remote::find_store(system_disk(), bucket));
    values[kPathInStore] = {found.path +
                            (arguments.has(kPathInStore) ? arguments[kPathInStore] : "")};
    values["STORE"] = {found.url};
    store = is_dry ? found.url : TRY(have_store(Arguments(values)));
  }
  return ask_store(store, Arguments(std::move(values)), request, std::move(label), !is_dry);
}

Result<std::unique_ptr<volume::Volume>> open_as_writer(const Arguments& arguments,
                                                       std::string purpose) {
  wait_for_last_user(arguments["STORE"]);
  volume::Config config = TRY(settings_of(arguments)).volume;
  config.purpose = std::move(purpose);
  if (!arguments.has("--buffer"))
    config.store.buffer_size = std::min(config.store.buffer_size, kCopyBuffer);
  return volume::Volume::open(config);
}

Status upload_and_close(std::unique_ptr<volume::Volume> volume) {
  Progress progress;
  Status outcome = with_progress_bar("uploading", progress, [&]() -> Status {
    TRY(volume->live().sync());
    if (!volume->folder().has_bucket()) return {};
    return volume->wait_for_uploads(progress, /*gives_up=*/true);
  });
  volume->leave_uploads(!outcome);
  Status closed = volume::Volume::close(std::move(volume));
  return outcome ? closed : outcome;
}

}  // namespace ckptfs::cli
