#include <unistd.h>

#include <filesystem>

#include "../daemon.h"
#include "../mount_settings.h"
#include "../mounting.h"
#include "ckptfs/fuse/client.h"
#include "ckptfs/fuse/mounts.h"
#include "site.h"

namespace ckptfs::cli {
namespace {

namespace stdfs = std::filesystem;

class MountedSite final : public Site {
 public:
  MountedSite(const Arguments& arguments, pid_t supervisor)
      : arguments_(arguments),
        mount_{arguments["STORE"], arguments["MOUNTPOINT"]},
        supervisor_(supervisor) {}

  Result<Json> ask(Json request, std::string label) override {
    return ask_mount(mount_.mountpoint, std::move(request), std::move(label));
  }

  Activity activity() override {
    const auto quietly = [&](const char* command) {
      return fuse::ask_mount(mount_.mountpoint, {{"command", command}}, [](uint64_t, uint64_t) {})
          .value_or(Json::object());
    };
    const Json status = quietly("status");
    const auto is_saving = [](const Json& one) { return one["state"] == "saving"; };
    // By the MiB, so that a log's trickle does not count.
    return {status.value("written_bytes", uint64_t{0}) / kMiB,
            std::ranges::any_of(quietly("ls").value("checkpoints", Json::array()), is_saving)};
  }

  pid_t own_child() const override { return supervisor_; }

  Status finish(Ending /*ending*/) override {
    fuse::abort_if_stuck(mount_.mountpoint);
    const std::optional<fuse::Mount> there = fuse::mount_holding(mount_.mountpoint);
    if (!there || there->mountpoint != mount_.mountpoint || fuse::daemon_has_died(mount_)) {
      if (there && there->mountpoint == mount_.mountpoint)
        (void)fuse::unmount(mount_, /*lazy=*/true);
      return fail(Errc::io, "the mount ended before the job did; see {}",
                  volume::Folder::log_path_of(mount_.store));
    }
    Result<Json> saved = ask({{"command", "sync"}}, "syncing");
    if (saved) saved = ask({{"command", "prepare unmount"}, {"gives_up", true}}, "uploading");
    if (!saved) (void)ask({{"command", "prepare unmount"}, {"no_wait", true}}, "syncing");
    Status closed = fuse::unmount(mount_, /*lazy=*/false);
    if (closed.is(Errc::busy)) {
      tell("other processes still use the mount; what they write from now on may not be kept");
      closed = fuse::unmount(mount_, /*lazy=*/true);
    } else if (const auto waiting = [] { tell("waiting for the store to finish writing"); };
               closed && volume::Folder::wait_while_closing(mount_.store, waiting)) {
      closed = volume::Folder::wait_until_closed(mount_.store, waiting);
    }
    TRY(saved);
    TRY(closed);
    return was_written_underneath() ? take_in_mountpoint(arguments_, /*uploads=*/true) : Status();
  }

 private:
  // By a descriptor from before the mount, as after `> DIR/train.log`.
  bool was_written_underneath() const {
    std::error_code problem;
    for (stdfs::recursive_directory_iterator next(
             mount_.mountpoint, stdfs::directory_options::skip_permission_denied, problem);
         next != end(next); next.increment(problem)) {
      if (next->is_regular_file(problem) && next->last_write_time(problem) > began_)
        return !is_read_only(arguments_);
    }
    return false;
  }

  const Arguments arguments_;
  const fuse::Mount mount_;
  const pid_t supervisor_;
  // A file's time may be a few milliseconds early.
  const stdfs::file_time_type began_ =
      stdfs::file_time_type::clock::now() - std::chrono::milliseconds(20);
};

}  // namespace

Result<std::unique_ptr<Site>> mounted_site(const Arguments& arguments) {
  Arguments::Values values = arguments.values();
  values[kOwner] = {std::to_string(::getpid())};
  values.erase("COMMAND");
  const pid_t supervisor = TRY(mount_store(Arguments(std::move(values))));
  return std::make_unique<MountedSite>(arguments, supervisor);
}

}  // namespace ckptfs::cli
