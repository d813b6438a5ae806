#include "ckptfs/base/health.h"

#include "ckptfs/base/log.h"

namespace ckptfs {

void Health::report(const Error& error) {
  Lock lock(mutex_);
  if (failed_) return;
  cause_ = error.message;
  failed_ = true;
  log::error("no more changes are accepted until the store is mounted again: {}", cause_);
}

std::string Health::cause() const {
  Lock lock(mutex_);
  return cause_;
}

Status Health::check() const {
  if (!failed_) return {};
  Lock lock(mutex_);
  return fail(Errc::io, "the store accepts no changes until it is mounted again: {}", cause_);
}

}  // namespace ckptfs
