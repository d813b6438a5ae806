#pragma once

#include <sys/types.h>

#include <vector>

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

  virtual bool is_alive(pid_t process) = 0;
  virtual std::vector<gid_t> groups_of(pid_t thread) = 0;

  // Of a thread that is waiting for its close to be answered.
  virtual Closer examine_closer(pid_t thread) = 0;
};

// Reads /proc.
Processes& system_processes();

// Whether a signal will end the thread as soon as its request is answered.
bool is_being_killed(pid_t thread);

}  // namespace ckptfs::fs
