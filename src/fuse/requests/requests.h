#pragma once

#include <fuse_lowlevel.h>

#include <atomic>

#include "ckptfs/base/cancellation.h"
#include "ckptfs/base/log.h"
#include "ckptfs/base/mutex.h"
#include "ckptfs/base/thread_pool.h"
#include "ckptfs/fs/locks.h"
#include "ckptfs/fuse/control_port.h"
#include "held_replies.h"
#include "open_handles.h"
#include "writing_processes.h"

namespace ckptfs::fuse {

// What requests are served with, for as long as the mount lasts.
struct Served {
  fs::Filesystem& filesystem;
  fs::Locks* locks;     // Null where the kernel keeps locks itself.
  bool is_sole_writer;  // If false, the kernel must not cache: anything may change unnoticed.
  ControlPort& control;
  std::string store;
  OpenHandles& handles;
  WritingProcesses& writers;
  HeldReplies& held_replies;
  // On a follower, the user who mounted it. The writer's user ids are another machine's, and this
  // user has the bucket's keys, so every file is shown as theirs.
  std::optional<uid_t> owner_of_all;
  Cancellation stopping;
  Mutex mutex;
  std::unordered_map<uint64_t, std::shared_ptr<Conversation>> conversations GUARDED_BY(mutex);
};

// libfuse's user data.
struct Connection {
  bool is_given = false;                // Another program chose the mount's options.
  bool can_map_direct_handles = false;  // Linux 6.6 and later.

  Served* served = nullptr;
};

inline Connection& connection_of(fuse_req_t request) {
  return *static_cast<Connection*>(fuse_req_userdata(request));
}

inline Served& served(fuse_req_t request) { return *connection_of(request).served; }

inline fs::Filesystem& filesystem(fuse_req_t request) { return served(request).filesystem; }

// The request that this thread is serving.
struct Current {
  uint64_t number = 0;
  bool repeats = false;      // The last daemon had read it, and may have carried it out.
  uint64_t* note = nullptr;  // Zero at first. Survives for a repeat.
  bool has_replied = false;
};
inline thread_local Current current;

inline fs::Caller caller_of(fuse_req_t request) {
  const fuse_ctx& context = *fuse_req_ctx(request);
  return {.uid = context.uid == served(request).owner_of_all ? 0 : context.uid,
          .gid = context.gid,
          .thread = context.pid,
          .request = current.number,
          .repeats = current.repeats};
}

// For a request that changes something.
inline fs::Caller writer_of(fuse_req_t request) {
  served(request).writers.note(fuse_req_ctx(request)->pid);
  return caller_of(request);
}

// Takes `sign` for success in a repeat. The kernel had ruled that error out before it first asked.
inline Status unless_done(Errc sign, Status outcome) {
  return current.repeats && outcome.is(sign) ? Status() : std::move(outcome);
}

// Null, after replying EIO, if the handle did not survive a restart.
inline OpenHandle* handle_of(fuse_req_t request, const fuse_file_info* file) {
  OpenHandle* const open = served(request).handles.find(file->fh);
  if (open != nullptr && open->handle) return open;
  fuse_reply_err(request, EIO);
  return nullptr;
}

// The handler, made safe for libfuse: an exception fails that one request.
template <auto handler, class... Arguments>
void guarded(fuse_req_t request, Arguments... arguments) {
  const Status outcome = catching([&] {
    handler(request, arguments...);
    return Status();
  });
  if (outcome) return;
  log::error("{}", outcome.error().message);
  if (!current.has_replied) fuse_reply_err(request, EIO);
}

void add_name_requests(fuse_lowlevel_ops& operations);
void add_attribute_requests(fuse_lowlevel_ops& operations);
void add_directory_requests(fuse_lowlevel_ops& operations);
void add_file_requests(fuse_lowlevel_ops& operations);
void add_lock_requests(fuse_lowlevel_ops& operations);

// For a read-only mount. The kernel refuses changes only if the mount itself has the ro flag.
void refuse_changes(fuse_lowlevel_ops& operations);

}  // namespace ckptfs::fuse
