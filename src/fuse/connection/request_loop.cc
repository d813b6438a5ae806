#include "request_loop.h"

#include <unistd.h>

#include <csignal>

#include "ckptfs/base/log.h"
#include "ckptfs/base/thread_pool.h"

namespace ckptfs::fuse {
namespace {

constexpr size_t kMaxReaders = 10;
constexpr uint64_t kMaxSmallRequest = 16 * kKiB;

int wake_signal() { return SIGRTMIN + 1; }

}  // namespace

RequestLoop::RequestLoop(int device, RequestSlots& slots, unsigned max_threads, Serve serve,
                         std::function<void(Status)> on_end)
    : device_(device),
      max_threads_(max_threads),
      serve_(std::move(serve)),
      on_end_(std::move(on_end)),
      busy_poll_(usable_cores(), ""),
      slots_(slots) {
  struct sigaction action{};
  action.sa_handler = [](int) {};
  ::sigaction(wake_signal(), &action, nullptr);
}

RequestLoop::~RequestLoop() { stop(Deadline::max()); }

Status RequestLoop::start(const std::vector<Slot*>& unanswered) {
  Lock lock(mutex_);
  for (Slot* const slot : unanswered) TRY(add_worker(slot));
  return add_worker(nullptr);
}

bool RequestLoop::stop(Deadline deadline) {
  Lock lock(mutex_);
  stopping_ = true;
  // Again and again, since a signal may come just before the read.
  while (!workers_.empty() && (readers_ > 0 || now() < deadline)) {
    for (const Worker& worker : workers_) {
      if (worker.is_reading) ::pthread_kill(worker.thread, wake_signal());
    }
    left_.wait_until(mutex_, after(std::chrono::milliseconds(5)));
  }
  return workers_.empty();
}

Status RequestLoop::add_worker(Slot* unanswered) {
  const bool repeats = unanswered != nullptr;
  Slot* const slot = repeats ? unanswered : TRY(slots_.take());
  const auto worker = workers_.insert(workers_.end(), {.slot = slot, .is_reading = !repeats});
  Status started = catching([&] {
    std::thread thread =
        start_thread("ckptfs-request", [this, worker, repeats] { work(worker, repeats); });
    worker->thread = thread.native_handle();
    thread.detach();
    return Status();
  });
  if (started && !repeats) ++readers_;
  if (!started && !repeats) slots_.give_back(slot);
  if (!started) workers_.erase(worker);
  return started;
}

void RequestLoop::work(Workers::iterator self, bool repeats) {
  sigset_t wake;
  ::sigemptyset(&wake);
  ::sigaddset(&wake, wake_signal());
  ::pthread_sigmask(SIG_UNBLOCK, &wake, nullptr);
  for (;; repeats = false) {
    const bool has_request = repeats || read_request(*self);
    if (has_request) serve_(*self->slot, repeats);
    Lock lock(mutex_);
    if (stopping_ || readers_ >= kMaxReaders) {
      slots_.give_back(self->slot);
      workers_.erase(self);
      return left_.notify_all();
    }
    self->is_reading = true;
    ++readers_;
  }
}

bool RequestLoop::read_request(Worker& self) {
  Slot& slot = *self.slot;
  slot.note = slot.header.len = 0;
  busy_poll_.watch(device_);
  const ssize_t length = ::read(device_, &slot.header, RequestSlots::kRequestSize);
  const int error_number = length < 0 ? errno : 0;
  const bool has_ended =
      length < 0 && error_number != EINTR && error_number != EAGAIN && error_number != ENOENT;
  if (length > 0)
    busy_poll_.note(slot.header.opcode == FUSE_READ || slot.header.len > kMaxSmallRequest);
  if (has_ended) {
    const bool unmounted = error_number == ENODEV || error_number == ECONNABORTED;
    on_end_(unmounted ? Status() : fail_errno(error_number, "the connection to the kernel failed"));
  }
  Lock lock(mutex_);
  self.is_reading = false;
  stopping_ = stopping_ || has_ended;
  if (--readers_ == 0 && length > 0 && !stopping_ && workers_.size() < max_threads_) {
    if (const Status added = add_worker(nullptr); !added) log::warning("{}", added.error().message);
  }
  return length > 0;
}

}  // namespace ckptfs::fuse
