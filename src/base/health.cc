#include "ckptfs/base/health.h"

#include "ckptfs/base/log.h"

namespace ckptfs {

const char* Health::until() const {
  return passes_ ? "its servers answer again" : "it is mounted again";
}

void Health::report(const Error& error) {
  Lock lock(mutex_);
  if (failed_) return;
  cause_ = error.message;
  failed_ = true;
  log::error("the store accepts no more changes until {}: {}", until(), cause_);
}

std::string Health::cause() const {
  Lock lock(mutex_);
  return cause_;
}

Status Health::check() const {
  if (!failed_) return {};
  Lock lock(mutex_);
  return fail(Errc::io, "the store accepts no changes until {}: {}", until(), cause_);
}

}  // namespace ckptfs
