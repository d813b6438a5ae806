#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "ckptfs/base/clock.h"
#include "ckptfs/base/descriptor.h"

namespace ckptfs::fs {

// What can be known of the threads that make requests. Thread-safe.
class Processes {
 public:
  struct Closer {
    pid_t process = 0;
    bool killed = false;  // It is closing the file because a signal is ending it.
  };

  virtual ~Processes() = default;

  // Zero if that cannot be told.
  virtual pid_t process_of(pid_t thread) = 0;

  virtual std::vector<gid_t> groups_of(pid_t thread) = 0;

  // Of a thread that is waiting for its close to be answered.
  virtual Closer examine_closer(pid_t thread) = 0;
};

// Reads /proc.
Processes& system_processes();

// A hold on one process, which cannot come to mean another. Thread-safe.
class Process {
 public:
  // None if it is gone, or the kernel is older than 5.3.
  static std::optional<Process> open(pid_t id);

  pid_t id() const { return id_; }
  const std::string& command() const { return command_; }  // At most 15 bytes of it.
  Timestamp started() const { return started_; }

  // The same for as long as the process lives, and different for any other, on any machine.
  uint64_t fingerprint() const { return fingerprint_; }

  // Becomes readable when the process ends.
  int descriptor() const { return pidfd_.get(); }
  bool has_ended() const;

  // As wait() gave it. Before Linux 6.15 it is lost once the parent has collected it.
  std::optional<int> wait_status() const;

 private:
  pid_t id_ = 0;
  Descriptor pidfd_;
  std::string command_;
  Timestamp started_;
  uint64_t fingerprint_ = 0;
};

// Whether a signal will end the thread as soon as its request is answered.
bool is_being_killed(pid_t thread);

}  // namespace ckptfs::fs
