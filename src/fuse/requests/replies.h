#pragma once

#include "requests.h"

// Turns results into replies to the kernel. A request is invalid once it is answered. This is the
// only place where an Error becomes an errno.
namespace ckptfs::fuse {

void reply_error(fuse_req_t request, const Error& error);
void reply_status(fuse_req_t request, const Status& status);
void reply_lock_status(fuse_req_t request, const Status& status, bool waited);

// Replies ESTALE, which makes the kernel walk the path again, once.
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
