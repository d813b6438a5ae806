#include "job.h"

#include <fcntl.h>
#include <fmt/ranges.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <map>

#include "../user_command.h"
#include "signals.h"

namespace ckptfs::cli {
namespace {

using std::chrono::milliseconds;

// A batch system's signals to the processes of a job arrive within this time.
constexpr milliseconds kTogether{100};
// A process that the job has left gets this long to begin a save.
constexpr std::chrono::seconds kQuiet{10};
constexpr milliseconds kActivityInterval{500};

// A second signal makes many trainers give up their last save, so one that the job has had too must
// not be passed on. This idle process beside the job shows, by dying, which those are.
class Witness {
 public:
  Witness() { start(); }

  pid_t id() const { return id_; }

  void note_end(int status) {
    id_ = 0;
    if (!WIFSIGNALED(status) && WEXITSTATUS(status) <= 128) return;
    seen_[WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status) - 128] = now();
    start();
  }

  bool has_had(int number, Deadline around) const {
    return seen_.contains(number) && seen_.at(number) > around - kTogether;
  }

 private:
  void start() {
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0) return;
    lifeline_ = Descriptor(ends[1]);
    // Dying of these two would dump core.
    const std::string script = fmt::format(
        "cd /; trap 'exit {}' QUIT; trap 'exit {}' XCPU; read -r _", 128 + SIGQUIT, 128 + SIGXCPU);
    id_ = spawn({"/bin/sh", "-c", script},
                {{Descriptor(ends[0]).get(), ChildSetup::kNothing, ChildSetup::kNothing}})
              .value_or(0);
  }

  Descriptor lifeline_;
  pid_t id_ = 0;
  std::map<int, Deadline> seen_;
};

class Job {
 public:
  Job(Site& site, std::chrono::seconds grace) : site_(site), grace_(grace) {}

  JobEnd run(std::vector<std::string> command, const ChildSetup& setup) {
    Result<pid_t> child = spawn(command, setup);
    if (child.is(Errc::io)) {  // Such as a script with no #! line, which a shell runs.
      command.insert(command.begin(), {"/bin/sh", "-c", R"(exec "$@")", "ckptfs"});
      child = spawn(command, setup);
    }
    (void)!::chdir("/");  // This process must not keep the mount busy.
    if (!child) {
      tell(child.error().message);
      return {child.is(Errc::not_found) ? 127 : 126};
    }
    first_ = *child;
    while (!status_) step();
    // A shell dies of a signal without passing it on.
    if (WIFSIGNALED(*status_) && WTERMSIG(*status_) == passed_on_) send(passed_on_);
    wait_for_the_rest();
    const int code = WIFSIGNALED(*status_) ? 128 + WTERMSIG(*status_) : WEXITSTATUS(*status_);
    if (was_told_to_stop_ || has_left_a_save_) return {code, Ending::cut_off};
    return {code, code == 0 ? Ending::success : Ending::failure};
  }

 private:
  std::vector<pid_t> processes() const {
    if (!status_) return {first_};
    std::vector<pid_t> orphans = children_of(::getpid());
    std::erase_if(orphans,
                  [&](pid_t id) { return id == witness_.id() || id == site_.own_child(); });
    return orphans;
  }

  void send(int number, bool only_to_other_groups = false) {
    for (const pid_t process : processes()) {
      if (!only_to_other_groups || ::getpgid(process) != ::getpgrp()) ::kill(process, number);
    }
    if (!only_to_other_groups) passed_on_ = number;
  }

  void step() {
    if (const std::optional<Signal> signal = next_signal(received_.empty() ? 200 : 10)) {
      const int number = signal->number;
      if (number != SIGCHLD && !signal->is_from_a_terminal) received_.emplace_back(number, now());
      const bool stops = number == SIGTERM || number == SIGINT || number == SIGHUP;
      was_told_to_stop_ = was_told_to_stop_ || stops;
      is_interrupted_ = is_interrupted_ || (status_ && number == SIGINT);
    }
    int status = 0;
    // Not the children of other threads, which wait for them.
    for (pid_t ended = 0; (ended = ::waitpid(-1, &status, WNOHANG | __WNOTHREAD)) > 0;) {
      if (ended == first_) status_ = status;
      if (ended == witness_.id()) witness_.note_end(status);
    }
    std::erase_if(received_, [&](const auto& signal) {
      const bool is_shared = witness_.has_had(signal.first, signal.second);
      if (!is_shared && now() < signal.second + kTogether) return false;
      send(signal.first, is_shared);
      return true;
    });
  }

  void wait_for_the_rest() {
    const Deadline start = now();
    Site::Activity activity;
    Deadline changed = start;
    Deadline next_look = start;
    for (bool has_told = false; !is_interrupted_ && !processes().empty(); step()) {
      if (now() < next_look) continue;
      const Site::Activity last = std::exchange(activity, site_.activity());
      next_look = after(kActivityInterval);
      if (activity.count != last.count) changed = now();
      has_left_a_save_ = activity.is_in_a_save;
      if (now() > changed + (activity.is_in_a_save ? grace_ : std::min(grace_, kQuiet))) return;
      if (now() > start + 2 * kActivityInterval && !std::exchange(has_told, true)) {
        tell(fmt::format("waiting for processes that the job has left ({}), in case they save",
                         fmt::join(processes(), ", ")));
      }
    }
    has_left_a_save_ = is_interrupted_;
  }

  Site& site_;
  const std::chrono::seconds grace_;
  Witness witness_;
  pid_t first_ = 0;
  std::optional<int> status_;  // Of the first process.
  std::vector<std::pair<int, Deadline>> received_;
  int passed_on_ = 0;
  bool was_told_to_stop_ = false;
  bool is_interrupted_ = false;
  bool has_left_a_save_ = false;
};

}  // namespace

JobEnd run_job(const std::vector<std::string>& command, const ChildSetup& setup, Site& site,
               std::chrono::seconds grace) {
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  (void)enter_phase(Phase::running);
  const JobEnd end = Job(site, grace).run(command, setup);
  (void)enter_phase(Phase::saving);
  return end;
}

}  // namespace ckptfs::cli
