#include "stop_signals.h"

#include <pthread.h>

#include <csignal>

#include "ckptfs/base/thread_pool.h"

namespace ckptfs::fuse {
namespace {

sigset_t stop_signals() {
  sigset_t signals;
  ::sigemptyset(&signals);
  for (int number : {SIGTERM, SIGINT, SIGHUP}) ::sigaddset(&signals, number);
  return signals;
}

}  // namespace

void hold_stop_signals() {
  const sigset_t signals = stop_signals();
  ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  struct sigaction action{};
  action.sa_handler = [](int) {};
  ::sigaction(SIGUSR1, &action, nullptr);  // Batch systems send it to a whole job.
  ::sigaction(SIGPIPE, &action, nullptr);
}

StopSignals::StopSignals(std::function<void()> stop)
    : thread_(start_thread("ckptfs-signals", [this, stop = std::move(stop)] {
        const sigset_t signals = stop_signals();
        int number = 0;
        ::sigwait(&signals, &number);
        if (!ended_.is_cancelled()) stop();
      })) {}

StopSignals::~StopSignals() {
  ended_.cancel();
  ::pthread_kill(thread_.native_handle(), SIGHUP);
  thread_.join();
}

}  // namespace ckptfs::fuse
