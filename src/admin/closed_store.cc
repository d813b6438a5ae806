#include "ckptfs/admin/closed_store.h"

#include <fcntl.h>

#include <filesystem>
#include <future>
#include <nlohmann/json.hpp>

#include "ckptfs/base/child.h"
#include "ckptfs/base/hash.h"
#include "ckptfs/base/units.h"
#include "ckptfs/history/inspect.h"
#include "ckptfs/remote/replica.h"
#include "ckptfs/volume/repair.h"
#include "handlers.h"
#include "paths.h"

namespace ckptfs::admin {
namespace {

using Want = volume::Folder::Want;
using Work = std::function<Result<Json>(volume::Volume&)>;

constexpr std::chrono::milliseconds kPause{100};

Result<Json> watched(const std::function<Result<Json>(Progress&)>& job,
                     const OnProgress& on_progress) {
  Progress progress;
  Json result;
  const auto run = [&]() -> Status {
    result = TRY(job(progress));
    return {};
  };
  TRY(watch(progress, run, on_progress));
  return result;
}

// The nearest directory that exists, and the rest of the path.
Result<fs::Place> nearest(fs::Filesystem& tree, const std::string& path, bool may_be_removed) {
  std::filesystem::path existing = std::filesystem::path(path).relative_path(), rest;
  Result<Resolved> found = resolve(tree, path);
  while (may_be_removed && found.is(Errc::not_found) && !existing.empty()) {
    rest = rest.empty() ? existing.filename() : existing.filename() / rest;
    existing = existing.parent_path();
    found = resolve(tree, existing);
  }
  if (S_ISDIR(TRY(found).attributes.mode)) return fs::Place{found->attributes.id, rest};
  if (!rest.empty()) return fail(Errc::not_found, "the store holds no {}", printable(path));
  return found->place;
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

Result<Json> with_copy_of(remote::Options bucket, remote::Start start, const Work& work) {
  std::error_code problem;
  std::string path = std::filesystem::temp_directory_path(problem) / "ckptfs-XXXXXX";
  if (problem || ::mkdtemp(path.data()) == nullptr) {
    return fail_errno(problem ? problem.value() : errno, "cannot make a folder in TMPDIR");
  }
  // The cleaner waits for the end of a pipe, so it also clears up after a signal or a crash.
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return fail_errno(errno, "cannot make a pipe");
  Descriptor alive(ends[1]);
  const Result<pid_t> cleaner =
      spawn({"/bin/sh", "-c", "read -r _; rm -rf -- \"$1\"", "sh", path},
            {{Descriptor(ends[0]).get(), ChildSetup::kNothing, ChildSetup::kNothing},
             {},
             /*own_group=*/true});
  bucket.start = start;
  bucket.uploads = false;
  bucket.cache_size = remote::kMinCacheSize;
  Result<Json> result = with_store(path, Want::fresh, bucket, "reading", work);
  std::filesystem::remove_all(path, problem);
  alive = Descriptor();
  if (cleaner) wait_for_child(*cleaner);
  return result;
}

}  // namespace

Status watch(const Progress& progress, const std::function<Status()>& job,
             const OnProgress& on_progress) {
  auto running = std::async(std::launch::async, job);
  while (running.wait_for(kPause) != std::future_status::ready)
    on_progress(progress.done_bytes, progress.total_bytes);
  return running.get();
}

Result<Json> ask_volume(volume::Volume& volume, const std::string& path, Json request,
                        const OnProgress& on_progress) {
  fs::Filesystem& tree = volume.filesystem();
  const fs::Place subject = TRY(nearest(tree, path, flag(request, "may_be_removed")));
  if (!subject.name.empty()) request["below"] = to_hex(bytes_of(subject.name));
  if (request.contains("target_path")) {
    std::filesystem::path target = bytes_field(request, "target_path");
    if (!target.has_filename()) target = target.parent_path();
    request["target_directory"] = TRY(resolve(tree, target.parent_path())).attributes.id.value;
    request["target_name"] = to_hex(bytes_of(target.filename().string()));
  }
  // Whoever can read a bucket can read all of it, and its user ids may be another machine's.
  const bool is_own = !volume.folder().has_bucket() || volume.folder().is_shared();
  const fs::Caller caller{is_own ? ::geteuid() : 0, ::getegid(), ::getpid()};
  return watched(
      [&](Progress& progress) {
        return run_command(
            {volume, caller, subject.directory, progress, false, volume.is_follower()}, request);
      },
      on_progress);
}

Result<Json> ask_store(const ClosedStore& store, const Json& request,
                       const OnProgress& on_progress) {
  remote::Options bucket = store.bucket;
  bucket.uploads = store.edits;
  return with_store(store.folder, Want::existing, bucket, request.value("command", ""),
                    [&](volume::Volume& volume) -> Result<Json> {
                      if (store.edits) TRY(volume.upgrade());
                      return ask_volume(volume, store.path, request, on_progress);
                    });
}

Result<Json> ask_bucket(remote::Options bucket, const std::string& path, Json request,
                        const OnProgress& on_progress) {
  const remote::Found store = TRY(remote::find_store(system_disk(), bucket));
  bucket.url = store.url;
  // An export has its path in the request, to name what it writes.
  const bool exports = request["command"] == "export";
  if (exports) request["path"] = to_hex(bytes_of(store.path + bytes_field(request, "path")));
  // These two may wait for a save's verdict. The others need a tree that stands still.
  const bool follows = request["command"] == "ls" || request["command"] == "latest";
  return with_copy_of(
      bucket, follows ? remote::Start::follow : remote::Start::look, [&](volume::Volume& volume) {
        return ask_volume(volume, exports ? "" : store.path + path, request, on_progress);
      });
}

Result<Json> init_store(const std::string& path, const remote::Options& bucket,
                        const std::string& database, const std::string& source,
                        const OnProgress& on_progress) {
  const auto report = [](volume::Volume& volume) -> Result<Json> {
    Json made = {{"joined", volume.has_joined()}};
    if (const auto shared = volume.status().database) made["database"] = as_utf8(shared->name);
    return made;
  };
  const auto make = [&](const remote::Source* copied) {
    remote::Options copying = bucket;
    copying.source = copied;
    return with_store(path, Want::fresh, copying, "init", report, {.database = database});
  };
  if (source.empty()) return make(nullptr);
  return with_store(source, Want::existing, {.uploads = false}, "moving",
                    [&](volume::Volume& old) -> Result<Json> {
                      if (old.folder().is_shared())
                        return fail(Errc::invalid, "{} is shared already", source);
                      TRY(old.records().sync());
                      return watched(
                          [&](Progress& progress) {
                            const remote::Source copied{old.records(), old.packs(), progress};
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
  if (dry_run) return with_copy_of(bucket, remote::Start::look, report);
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
