#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "ckptfs/base/hash.h"
#include "ckptfs/base/text.h"
#include "ckptfs/fs/types.h"
#include "ckptfs/fuse/client.h"
#include "ckptfs/fuse/mounts.h"
#include "listings.h"
#include "user_command.h"

namespace ckptfs::cli {
namespace {

using Path = std::filesystem::path;

constexpr int kTimedOut = 3;
constexpr std::chrono::milliseconds kPollInterval{100};
constexpr std::chrono::milliseconds kPollIntervalWhileBusy{500};

Path joined(const Path& directory, const std::string& below) {
  return below.empty() ? directory : directory / below;
}

// The directory that is waited on.
struct Watched {
  Path path;
  Path mountpoint;

  std::string path_in_mount() const {
    return path == mountpoint ? "" : path.lexically_relative(mountpoint).string();
  }
};

// "mount/run/step-5" for "mount/.ckptfs/held/3/run/step-5".
std::string live_path_of(std::string path) {
  const std::string folder = fmt::format("/{}/held/", fs::kReservedName);
  const size_t begin = path.find(folder);
  if (begin != path.npos) path.erase(begin, path.find('/', begin + folder.size()) - begin);
  return path;
}

// PATH from DIR. It may be given from here, or from DIR as `ls` prints it.
Result<std::string> after_from(const std::string& directory, const std::string& given) {
  std::string path = live_path_of(fuse::resolve_path(given));
  std::error_code ignored;
  const bool is_from_here = is_within(path, directory) || std::filesystem::exists(given, ignored);
  if (!is_from_here || std::filesystem::exists(Path(directory) / given, ignored))
    path = live_path_of(fuse::resolve_path(Path(directory) / given));
  if (!is_within(path, directory))
    return fail(Errc::invalid, "--after: {} is not in {}", printable(given), printable(directory));
  return path == directory ? "" : Path(path).lexically_relative(directory).string();
}

// The client's side of a watch.
class Waiter {
 public:
  Waiter(fuse::Client client, Json request)
      : client_(std::move(client)), request_(std::move(request)) {}

  // The next checkpoint, or null. It is the same one until done_with() is called.
  Result<Json> poll() {
    Json result = TRY(client_.ask(request_, [](uint64_t, uint64_t) {}));
    if (request_.contains("watch") && request_["watch"] != result["watch"]) {
      tell("the daemon was restarted and has lost this watch; checkpoints may have been skipped");
      request_.erase("done");
    }
    request_["watch"] = result["watch"];
    for (const Json& note : result["notes"]) tell(note.get<std::string>());
    const bool was_hindered = std::exchange(is_hindered_, result.contains("hindrance"));
    if (is_hindered_ && !was_hindered) tell(result["hindrance"].get<std::string>());
    if (!result["next"].is_null()) result["next"]["watch"] = result["watch"];
    return std::move(result["next"]);
  }

  void done_with(const Json& next) {
    if (next["watch"] == request_["watch"]) request_["done"] = next["number"];
    // For a new watch, should this one be lost.
    request_["after"] = next["path"];
    request_["all"] = false;
  }

 private:
  fuse::Client client_;
  Json request_;
  bool is_hindered_ = false;
};

Result<Waiter> connect(const Arguments& arguments, const Watched& watched) {
  Json request = {{"command", "wait"},
                  {"may_be_removed", true},
                  {"all", arguments.has("--all")},
                  {"uploaded", arguments.has("--uploaded")},
                  {"holds", arguments.has("--exec")},
                  {"path_in_mount", bytes_field(watched.path_in_mount())}};
  if (arguments.has("--after"))
    request["after"] = bytes_field(TRY(after_from(watched.path, arguments["--after"])));
  return Waiter(TRY(fuse::Client::open(arguments["DIR"], request)), request);
}

// Sleeps for one interval. With `prints`, a pipe that nobody reads ends it as a write to it would.
Status pause(bool prints) {
  pollfd output{.fd = prints ? STDOUT_FILENO : -1};
  if (::poll(&output, 1, kPollInterval.count()) <= 0) return {};
  (void)std::raise(SIGPIPE);
  return fail_errno(EPIPE, "cannot write the result");
}

Status print(const Arguments& arguments, const Json& next) {
  const std::string path = joined(arguments["DIR"], from_hex(next["path"].get<std::string>()));
  if (arguments.has("--json")) {
    Json line = next["checkpoint"];
    line["path"] = as_utf8(path);
    fmt::print("{}\n", line.dump(-1, ' ', false, Json::error_handler_t::replace));
  } else {
    // Byte for byte, unless a terminal would obey what a name holds, or it would pass for two
    // lines.
    const bool escaped =
        ::isatty(STDOUT_FILENO) != 0 || (arguments.has("--follow") && path.find('\n') != path.npos);
    fmt::print("{}\n", escaped ? printable(path) : path);
  }
  return std::fflush(stdout) == 0 ? Status() : fail_errno(errno, "cannot write the result");
}

// Returns whether the command succeeded. Fails if the shell could not run it at all.
Result<bool> execute(const std::string& command, const Watched& watched, const Json& next,
                     Waiter& waiter) {
  const std::string below = from_hex(next["path"].get<std::string>());
  const std::string live = joined(watched.path, below);
  // Through the top of the mount, since any other directory may be renamed or removed meanwhile.
  const Path hold = watched.mountpoint / fs::kReservedName / "held" / next["hold"].dump();
  const Path held = joined(joined(hold, watched.path_in_mount()), below);
  // Polling shows what was skipped, and claims the watch from a new daemon.
  const int status = TRY(run_user_command(command, held, {"CKPTFS_CHECKPOINT=" + live},
                                          kPollIntervalWhileBusy, [&] { (void)waiter.poll(); }));
  if (status == 0) return true;
  const std::string outcome =
      fmt::format("the command for {} {}", printable(live), describe_wait_status(status));
  if (WIFEXITED(status) && (WEXITSTATUS(status) == 126 || WEXITSTATUS(status) == 127))
    return fail(Errc::invalid, "{}, which means that it cannot be run", outcome);
  tell(outcome);
  return false;
}

Result<int> run(const Arguments& arguments) {
  const bool executes = arguments.has("--exec");
  const bool prints = !executes || arguments.has("--follow") || arguments.has("--json");
  const uint64_t timeout =
      arguments.has("--timeout") ? TRY(parse_duration(arguments["--timeout"])) : kNoLimit;
  const std::string directory = fuse::resolve_path(arguments["DIR"]);
  const std::optional<fuse::Mount> mount = fuse::mount_holding(directory);
  if (!mount) return fuse::not_in_a_mount(arguments["DIR"]);
  const Watched watched{directory, mount->mountpoint};
  Waiter waiter = TRY(connect(arguments, watched));
  uint64_t failures = 0;
  for (Deadline deadline = after(std::chrono::seconds(timeout));;) {
    const Json next = TRY(waiter.poll());
    if (next.is_null()) {
      if (now() >= deadline) break;
      TRY(pause(prints));
      continue;
    }
    if (prints) TRY(print(arguments, next));
    if (!executes && !arguments.has("--follow")) return 0;
    if (executes && !TRY(execute(arguments["--exec"], watched, next, waiter))) ++failures;
    waiter.done_with(next);
    deadline = after(std::chrono::seconds(timeout));
  }
  tell(fmt::format("no new checkpoint was {} within {}",
                   arguments.has("--uploaded") ? "uploaded" : "complete",
                   format_duration(timeout)));
  if (failures == 0) return kTimedOut;
  return fail(Errc::io, "the command failed for {}", counted(failures, "checkpoint"));
}

Result<Arguments> refuse_two_starts(const Arguments& arguments) {
  if (arguments.has("--all") && arguments.has("--after"))
    return fail(Errc::invalid, "give --all or --after, not both");
  return arguments;
}

}  // namespace

Command wait_command() {
  constexpr auto kOption = Parameter::Kind::option;
  return {.name = "wait",
          .summary = "Wait for the next complete checkpoint, and print its path",
          .parameters = {positional("DIR", "A directory in a mount, which need not exist yet"),
                         {kOption, "--after",
                          "Begin with the one after this checkpoint, which may be gone", "PATH"},
                         flag("--all", "Begin with the oldest that is complete already"),
                         flag("--uploaded", "Also wait until it is in the bucket"),
                         {kOption, "--timeout", "Exit with 3 after this long without one",
                          "DURATION", validate_duration},
                         flag("--follow", "Go on, and print each on a line"),
                         {kOption, "--exec",
                          "Run this for each, with a path that stays readable meanwhile", "COMMAND",
                          validate_user_command},
                         json_flag()},
          .complete = refuse_two_starts,
          .run_for_exit_code = run};
}

}  // namespace ckptfs::cli
