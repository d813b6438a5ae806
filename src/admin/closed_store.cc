#include "ckptfs/admin/closed_store.h"

#include <filesystem>
#include <future>
#include <nlohmann/json.hpp>

#include "ckptfs/base/units.h"
#include "ckptfs/history/inspect.h"
#include "ckptfs/volume/repair.h"
#include "handlers.h"

namespace ckptfs::admin {
namespace {

using Want = volume::Folder::Want;
using Work = std::function<Result<Json>(volume::Volume&)>;

constexpr std::chrono::milliseconds kPause{100};

Result<Json> watched(const std::function<Result<Json>(Progress&)>& job,
                     const OnProgress& on_progress) {
  Progress progress;
  auto running = std::async(std::launch::async, job, std::ref(progress));
  while (running.wait_for(kPause) != std::future_status::ready) {
    on_progress(progress.done_bytes, progress.total_bytes);
  }
  return running.get();
}

Result<Json> run_here(volume::Volume& volume, const Json& request, const OnProgress& on_progress) {
  const fs::Caller caller{::geteuid(), ::getegid(), ::getpid()};
  return watched(
      [&](Progress& progress) {
        return run_command({volume, caller, fs::kRoot, progress}, request);
      },
      on_progress);
}

Result<Json> with_store(const std::string& path, Want want, const remote::Options& bucket,
                        const std::string& purpose, const Work& work,
                        const cluster::Options& sharing = {}) {
  volume::Config config{.path = path,
                        .want = want,
                        .purpose = "open for " + purpose,
                        .bucket = bucket,
                        .sharing = sharing};
  config.store.collect_in_background = config.history.background = false;
  auto volume = TRY(volume::Volume::open(config));
  Json result = TRY(work(*volume));
  TRY(volume::Volume::close(std::move(volume)));
  return result;
}

Result<Json> with_copy_of(remote::Options bucket, const Work& work) {
  std::error_code problem;
  std::string path = std::filesystem::temp_directory_path(problem) / "ckptfs-XXXXXX";
  if (problem || ::mkdtemp(path.data()) == nullptr) {
    return fail_errno(problem ? problem.value() : errno, "cannot make a folder in TMPDIR");
  }
  bucket.start = remote::Start::look;
  bucket.uploads = false;
  bucket.cache_size = remote::kMinCacheSize;
  Result<Json> result = with_store(path, Want::fresh, bucket, "reading", work);
  std::filesystem::remove_all(path, problem);
  return result;
}

}  // namespace

Result<Json> ask_store(const std::string& path, const remote::Options& bucket, const Json& request,
                       const OnProgress& on_progress) {
  const auto work = [&](volume::Volume& volume) { return run_here(volume, request, on_progress); };
  if (!bucket.url.empty()) return with_copy_of(bucket, work);
  remote::Options offline = bucket;
  offline.uploads = false;
  return with_store(path, Want::existing, offline, request.value("command", ""), work);
}

Result<Json> init_store(const std::string& path, const remote::Options& bucket,
                        const std::string& database, const std::string& source,
                        const OnProgress& on_progress) {
  const auto report = [](volume::Volume& volume) -> Result<Json> {
    Json made = {{"joined", volume.has_joined()}};
    if (const auto shared = volume.status().database) made["database"] = as_utf8(shared->name);
    return made;
  };
  const auto make = [&](const cluster::Source* copied) {
    return with_store(path, Want::fresh, bucket, "init", report,
                      {.database = database, .source = copied});
  };
  if (source.empty()) return make(nullptr);
  return with_store(source, Want::existing, {.uploads = false}, "moving",
                    [&](volume::Volume& old) -> Result<Json> {
                      if (old.folder().is_shared())
                        return fail(Errc::invalid, "{} is shared already", source);
                      TRY(old.records().sync());
                      return watched(
                          [&](Progress& progress) {
                            const cluster::Source copied{old.records(), old.packs(), progress};
                            return make(&copied);
                          },
                          on_progress);
                    });
}

Result<Json> recover_store(const std::string& path, const remote::Options& bucket, bool dry_run) {
  const auto report = [&](volume::Volume& volume) -> Result<Json> {
    const std::optional<Timestamp> moment = volume.recovered_moment();
    return Json{{"store", as_utf8(path)},
                {"dry_run", dry_run},
                {"came_back_to", moment ? Json(utc_text(*moment)) : Json()}};
  };
  if (dry_run) return with_copy_of(bucket, report);
  remote::Options taking_over = bucket;
  taking_over.start = remote::Start::take_over;
  return with_store(path, Want::fresh, taking_over, "recover", report);
}

Result<Json> repair_store(const std::string& path, const remote::Options& bucket,
                          const volume::RepairOptions& options) {
  const std::vector<std::string> restored =
      TRY(volume::Folder::mend(system_disk(), path, options.dry_run));
  const auto report = [&](const volume::Repaired& repaired) {
    const auto unless_empty = [](const std::string& text) {
      return text.empty() ? Json() : Json(as_utf8(text));
    };
    return Json{
        {"dry_run", options.dry_run},
        {"restored_files", restored},
        {"database_fault", unless_empty(repaired.fault)},
        {"came_back_to", repaired.came_back_to ? Json(utc_text(*repaired.came_back_to)) : Json()},
        {"rolls_back", repaired.rolls_back},
        {"set_aside", unless_empty(repaired.set_aside)},
        {"mended_records", repaired.mended_records},
        {"unknown_packs", repaired.unknown_packs}};
  };
  if (options.dry_run && !restored.empty()) return report({});  // It does not open without them.
  {
    const auto folder = TRY(volume::Folder::open(system_disk(), path, Want::existing));
    if (!folder.is_shared()) return report(TRY(volume::repair(system_disk(), folder, options)));
  }
  return with_store(path, Want::existing, bucket, "repair",
                    [&](volume::Volume& volume) -> Result<Json> {
                      Progress progress;
                      return report(TRY(volume::repair_shared(volume, options, progress)));
                    });
}

}  // namespace ckptfs::admin
