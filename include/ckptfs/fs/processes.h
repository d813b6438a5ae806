#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "ckptfs/base/clock.h"
#include "ckptfs/base/descriptor.h"
#include "ckptfs/base/result.h"

namespace ckptfs::fs {

// What can be known of the threads that make requests. Thread-safe.
class Processes {
 public:
  struct Closer {
    pid_t process = 0;
    bool killed = false;  // The close is due to a fatal signal.
  };

  virtual ~Processes() = default;

  // Zero if unknown.
  virtual pid_t process_of(pid_t thread) = 0;

  virtual std::vector<gid_t> groups_of(pid_t thread) = 0;

  // `thread` must be blocked in its close request.
  virtual Closer examine_closer(pid_t thread) = 0;
};

// Reads /proc.
Processes& system_processes();

// A handle on one process that stays valid even if its pid is reused. Thread-safe.
class Process {
 public:
  // None if the process is gone, or the kernel is older than 5.3.
  static std::optional<Process> open(pid_t id);
  // Has this process's id, but begins now, and ends at end_stand_in(). That is not thread-safe.
  static Result<Process> stand_in();
  void end_stand_in(int wait_status);

  pid_t id() const { return id_; }
  const std::string& command() const { return command_; }  // Truncated to 15 bytes.
  Timestamp started() const { return started_; }

  // Its parent, if it runs the same program as a fork of that. Otherwise zero.
  pid_t forked_from() const { return forked_from_; }

  // Constant for the process's lifetime, and unique across processes and machines.
  uint64_t fingerprint() const { return fingerprint_; }

  // Becomes readable when the process ends.
  int descriptor() const { return pidfd_.get(); }
  bool has_ended() const;

  // The wait() status. Before Linux 6.15, it is lost once the parent has reaped the process.
  std::optional<int> wait_status() const;

 private:
  pid_t id_ = 0;
  pid_t forked_from_ = 0;
  Descriptor pidfd_;
  std::string command_;
  Timestamp started_;
  uint64_t fingerprint_ = 0;
  std::optional<int> given_status_;
};

// Whether a signal will end the thread as soon as its request is answered.
bool is_being_killed(pid_t thread);

}  // namespace ckptfs::fs
