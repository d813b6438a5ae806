#pragma once

#include <optional>

#include "ckptfs/base/descriptor.h"
#include "ckptfs/base/result.h"

// The signals that `run` is sent. There is one set of handlers for the whole process.
namespace ckptfs::cli {

constexpr int kNotSafe = 123;
constexpr int kNotStarted = 125;

enum class Phase {
  preparing,  // A signal ends the process, also as a container's first one.
  running,    // Signals are queued for the job.
  saving,     // Only a second Ctrl-C ends the process.
};

// Catches the signals that a job may want, except those that were ignored at first, as under nohup.
Status enter_phase(Phase phase);

struct Signal {
  int number = 0;
  bool is_from_a_terminal = false;
};

// Waits that long at most. A child's end shows as SIGCHLD.
std::optional<Signal> next_signal(int milliseconds);

}  // namespace ckptfs::cli
