#pragma once

#include <sys/signalfd.h>

#include <csignal>

#include "ckptfs/base/descriptor.h"

namespace ckptfs::service {

// Blocks SIGTERM, SIGINT and SIGHUP for good, and returns a descriptor that tells of them. Call it
// before any thread is started.
inline Descriptor take_stop_signals() {
  sigset_t signals;
  ::sigemptyset(&signals);
  for (const int number : {SIGTERM, SIGINT, SIGHUP}) ::sigaddset(&signals, number);
  Descriptor stops(::signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK));
  // Batch systems send the first two to a whole job.
  for (const int number : {SIGUSR1, SIGUSR2, SIGPIPE}) ::sigaddset(&signals, number);
  ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return stops;
}

// Zero if none has come.
inline int next_signal(const Descriptor& stops) {
  signalfd_siginfo signal{};
  return ::read(stops.get(), &signal, sizeof signal) > 0 ? static_cast<int>(signal.ssi_signo) : 0;
}

}  // namespace ckptfs::service
