#include "lifeline.h"

#include <poll.h>
#include <sys/prctl.h>

#include <csignal>

#include "ckptfs/base/thread_pool.h"

namespace ckptfs::service {

Lifeline& Lifeline::start(const Channel& channel) {
  static Lifeline& lifeline = *new Lifeline;
  ::prctl(PR_SET_PDEATHSIG, SIGCONT);  // In case this process has been stopped.
  start_thread("ckptfs-lifeline", [fd = channel.descriptor()] {
    pollfd end{.fd = fd};
    while (::poll(&end, 1, -1) < 0) {
    }
    if ((end.revents & POLLHUP) == 0) return;
    ::alarm(2);
    Lock lock(lifeline.mutex_);
    if (lifeline.notices_ != nullptr) lifeline.notices_->connect(nullptr);
    ::_exit(1);
  }).detach();
  return lifeline;
}

void Lifeline::set_notices(fs::CacheNotices* notices) {
  Lock lock(mutex_);
  notices_ = notices;
}

}  // namespace ckptfs::service
