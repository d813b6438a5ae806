#pragma once

#include <fuse_lowlevel.h>

#include <atomic>

#include "busy_poll.h"
#include "ckptfs/base/cancellation.h"
#include "ckptfs/base/log.h"
#include "ckptfs/base/mutex.h"
#include "ckptfs/base/thread_pool.h"
#include "ckptfs/fs/locks.h"
#include "ckptfs/fuse/control_port.h"
#include "open_handles.h"

namespace ckptfs::fuse {

// What requests are served with, for as long as the mount lasts.
struct Served {
  fs::Filesystem& filesystem;
  fs::Locks* locks;     // Null where the kernel keeps locks itself.
  bool is_sole_writer;  // If false, the kernel must not cache: anything may change unnoticed.
  ControlPort& control;
  std::string store;
  OpenHandles handles;

  std::atomic<uint64_t> directories_opened = 0;
  Cancellation stopping;
  Mutex mutex;
  std::unordered_map<uint64_t, std::shared_ptr<Conversation>> conversations GUARDED_BY(mutex);
};

// libfuse's user data.
struct Connection {
  bool is_given = false;                // Another program chose the mount's options.
  bool can_map_direct_handles = false;  // Linux 6.6 and later.
  BusyPoll busy_poll{usable_cores(), ""};
  Served* served = nullptr;
};

inline Connection& connection_of(fuse_req_t request) {
  return *static_cast<Connection*>(fuse_req_userdata(request));
}

inline Served& served(fuse_req_t request) { return *connection_of(request).served; }

inline fs::Filesystem& filesystem(fuse_req_t request) { return served(request).filesystem; }

inline fs::Caller caller_of(fuse_req_t request) {
  const fuse_ctx& context = *fuse_req_ctx(request);
  return {context.uid, context.gid, context.pid};
}

inline OpenHandle& handle_of(const fuse_file_info* file) {
  return *reinterpret_cast<OpenHandle*>(file->fh);  // NOLINT(performance-no-int-to-ptr)
}

// Set once this thread has answered the request that it last read.
inline thread_local bool has_replied = false;

// The handler, made safe for libfuse: an exception fails that one request.
template <auto handler, class... Arguments>
void guarded(fuse_req_t request, Arguments... arguments) {
  const Status outcome = catching([&] {
    handler(request, arguments...);
    return Status();
  });
  if (outcome) return;
  log::error("{}", outcome.error().message);
  if (!has_replied) fuse_reply_err(request, EIO);
}

void add_name_requests(fuse_lowlevel_ops& operations);
void add_attribute_requests(fuse_lowlevel_ops& operations);
void add_directory_requests(fuse_lowlevel_ops& operations);
void add_file_requests(fuse_lowlevel_ops& operations);
void add_lock_requests(fuse_lowlevel_ops& operations);

// For a read-only mount. The kernel refuses changes only if the mount itself has the ro flag.
void refuse_changes(fuse_lowlevel_ops& operations);

}  // namespace ckptfs::fuse
