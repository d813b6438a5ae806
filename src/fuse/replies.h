#pragma once

#include "requests.h"

// Results to the kernel's replies. A request is void once it is answered. Only here does an error
// become an errno.
namespace ckptfs::fuse {

void reply_error(fuse_req_t request, const Error& error);
void reply_status(fuse_req_t request, const Status& status);
void reply_lock_status(fuse_req_t request, const Status& status, bool waited);

// The kernel then walks the path again, once.
void reply_stale(fuse_req_t request);

// `answer` replies with the value, if there is one.
template <class T, class Answer>
void reply(fuse_req_t request, Result<T> result, const Answer& answer) {
  if (!result) return reply_error(request, result.error());
  answer(*result);
}

fuse_entry_param entry_of(fuse_req_t request, const fs::Attributes& attributes);
void reply_entry(fuse_req_t request, Result<fs::Attributes> attributes);
void reply_attributes(fuse_req_t request, Result<fs::Attributes> attributes);

}  // namespace ckptfs::fuse
