#include "ckptfs/fuse/session.h"

#include <fmt/ranges.h>
#include <linux/fuse.h>
#include <poll.h>
#include <sys/uio.h>

#include <cstdio>
#include <cstdlib>
#include <sstream>

#include "ckptfs/base/log.h"
#include "ckptfs/fuse/device.h"
#include "ckptfs/fuse/fusermount.h"
#include "ckptfs/volume/volume.h"
#include "kernel_cache.h"
#include "requests.h"
#include "stop_signals.h"

namespace ckptfs::fuse {
namespace {

// A write that waits for the buffer keeps its thread, and 1 MiB with it. Threads start on demand,
// so others are still served unless this many wait at once.
constexpr unsigned kMaxThreads = 128;
constexpr unsigned kMaxBackgroundRequests = 64;
constexpr uint64_t kMaxSmallRequest = 16 * kKiB;
constexpr uint32_t kStatxOpcode = 52;  // Newer than the kernel's headers that we build with.

// While set, libfuse's messages are collected here, to become an error's cause.
thread_local std::string* captured_messages = nullptr;

void log_for_libfuse(fuse_log_level /*level*/, const char* format, va_list arguments) {
  std::array<char, 512> text{};
  (void)std::vsnprintf(text.data(), text.size(), format, arguments);
  std::string_view message = text.data();
  const bool ends_line = message.ends_with('\n');
  if (ends_line) message.remove_suffix(1);
  if (captured_messages == nullptr) return log::warning("{}", message);
  *captured_messages += std::string(message) + (ends_line ? " " : "");
}

Status call_libfuse(std::string_view what, const std::function<bool()>& call) {
  std::string messages;
  captured_messages = &messages;
  const bool succeeded = call();
  captured_messages = nullptr;
  if (succeeded) return {};
  return fail(Errc::io, "{}: {}", what, messages.empty() ? "libfuse gave no reason" : messages);
}

void on_init(void* user_data, fuse_conn_info* kernel) {
  Connection& connection = *static_cast<Connection*>(user_data);
  kernel->max_write = kMiB;
  kernel->max_background = kMaxBackgroundRequests;
  kernel->max_readahead = kReadAheadKiB * kKiB;  // This can only lower it.
  // This feature would drop a file's cached pages at each change of its mtime.
  fuse_unset_feature_flag(kernel, FUSE_CAP_AUTO_INVAL_DATA);
  fuse_set_feature_flag(kernel, FUSE_CAP_CACHE_SYMLINKS);
  connection.can_map_direct_handles = fuse_set_feature_flag(kernel, FUSE_CAP_DIRECT_IO_ALLOW_MMAP);
  // The kernel must check permissions. ACL support forces that even without default_permissions.
  if (connection.is_given) fuse_set_feature_flag(kernel, FUSE_CAP_POSIX_ACL);
  // On one machine, the kernel keeps locks itself.
  if (connection.served->locks == nullptr)
    fuse_unset_feature_flag(kernel, FUSE_CAP_POSIX_LOCKS | FUSE_CAP_FLOCK_LOCKS);
}

fuse_lowlevel_ops all_requests(bool read_only) {
  fuse_lowlevel_ops operations{.init = on_init};
  add_name_requests(operations);
  add_attribute_requests(operations);
  add_directory_requests(operations);
  add_file_requests(operations);
  add_lock_requests(operations);
  if (read_only) refuse_changes(operations);
  return operations;
}

std::vector<std::string> all_options(const MountOptions& mount) {
  std::vector<std::string> options = {"noatime"};
  for (const std::string& list : mount.options) {
    std::istringstream stream(list);
    for (std::string option; std::getline(stream, option, ',');) options.push_back(option);
  }
  char* source = nullptr;
  CHECK(fuse_opt_add_opt_escaped(&source, ("fsname=" + mount.source).c_str()) == 0);
  // Last, so that they override the user's: commands find the mount by its type and source.
  options.insert(options.end(), {"default_permissions", "subtype=ckptfs", source});
  std::free(source);
  return options;
}

Status check_means_to_mount(const std::string& mountpoint) {
  if (const std::optional<int> given = given_connection(mountpoint))
    return adopt_connection(*given);
  if (const Status usable = try_device(); !usable) {
    return fail(usable.error().code, "{}; {}", usable.error().message,
                advice_for_device(usable.error()));
  }
  if (const auto helper = find_fusermount(); !helper && !may_mount_directly())
    return fail(Errc::not_found, "{}; ckptfs doctor says what to do", helper.error().message);
  return {};
}

// With no events requested, poll() reports only a connection that has ended.
bool is_still_mounted(fuse_session* session) {
  pollfd connection{.fd = fuse_session_fd(session)};
  return ::poll(&connection, 1, 0) == 0;
}

ssize_t read_request(int fd, void* buffer, size_t size, void* user_data) {
  has_replied = false;
  Connection& connection = *static_cast<Connection*>(user_data);
  connection.busy_poll.watch(fd);
  const ssize_t length = ::read(fd, buffer, size);
  if (length >= static_cast<ssize_t>(sizeof(fuse_in_header))) {
    auto* header = static_cast<fuse_in_header*>(buffer);
    // libfuse 3.18 never answers STATX if it was built for an old glibc. To an unknown opcode it
    // says ENOSYS, and the kernel then uses GETATTR.
    if (header->opcode == kStatxOpcode) header->opcode = 0;
    connection.busy_poll.note(header->opcode == FUSE_READ || header->len > kMaxSmallRequest);
  }
  return length;
}

ssize_t write_reply(int fd, iovec* parts, int count, void* /*user_data*/) {
  // A notice to the kernel answers no request.
  if (static_cast<const fuse_out_header*>(parts->iov_base)->unique != 0) has_replied = true;
  return ::writev(fd, parts, count);
}

Status serve(fuse_session* session, fs::Filesystem& filesystem,
             const std::function<void()>& on_signal) {
  const fuse_custom_io io{.writev = write_reply, .read = read_request};
  TRY(call_libfuse("cannot serve the mount", [&] {
    return fuse_session_custom_io(session, &io, sizeof io, fuse_session_fd(session)) == 0;
  }));
  const KernelCache cache(filesystem.cache_notices(), session);
  const StopSignals signals([&] {
    on_signal();
    // A notice may wait for a request, so finish all notices while requests are still served.
    filesystem.cache_notices().connect(nullptr);
    fuse_session_exit(session);
  });
  fuse_loop_config* const config = fuse_loop_cfg_create();
  fuse_loop_cfg_set_max_threads(config, kMaxThreads);
  const int outcome = fuse_session_loop_mt(session, config);
  fuse_loop_cfg_destroy(config);
  if (outcome < 0) return fail_errno(-outcome, "the connection to the kernel failed");
  return {};
}

}  // namespace

struct Session::State {
  MountOptions options;
  Connection connection;
  fuse_session* session = nullptr;
};

Session::Session(std::unique_ptr<State> state) : state_(std::move(state)) {}

Session::~Session() {
  if (state_->session != nullptr) fuse_session_destroy(state_->session);
}

Result<std::unique_ptr<Session>> Session::prepare(MountOptions options) {
  TRY(check_means_to_mount(options.mountpoint));
  fuse_set_log_func(log_for_libfuse);
  auto state = std::make_unique<State>();
  state->options = std::move(options);
  state->connection.is_given = given_connection(state->options.mountpoint).has_value();
  fuse_args arguments = FUSE_ARGS_INIT(0, nullptr);
  CHECK(fuse_opt_add_arg(&arguments, "ckptfs") == 0);
  CHECK(fuse_opt_add_arg(
            &arguments, fmt::format("-o{}", fmt::join(all_options(state->options), ",")).c_str()) ==
        0);
  const Status made = call_libfuse("cannot use these mount options", [&] {
    const fuse_lowlevel_ops operations = all_requests(state->options.read_only);
    state->session =
        fuse_session_new(&arguments, &operations, sizeof operations, &state->connection);
    return state->session != nullptr;
  });
  fuse_opt_free_args(&arguments);
  TRY(made);
  hold_stop_signals();
  return std::unique_ptr<Session>(new Session(std::move(state)));
}

Status Session::run(volume::Volume& volume, ControlPort& control,
                    const std::function<void()>& on_mounted,
                    const std::function<void()>& on_signal) {
  fuse_session* const session = state_->session;
  const std::string& mountpoint = state_->options.mountpoint;
  Served served{volume.filesystem(), volume.locks(), volume.is_sole_writer(), control,
                state_->options.source};
  state_->connection.served = &served;
  const bool by_helper = !state_->connection.is_given && !may_mount_directly();
  HelperMount helper =
      by_helper ? TRY(mount_by_helper(mountpoint, all_options(state_->options))) : HelperMount();
  const std::string target =
      by_helper ? fmt::format("/dev/fd/{}", helper.device.release()) : mountpoint;
  TRY(call_libfuse("cannot mount on " + mountpoint,
                   [&] { return fuse_session_mount(session, target.c_str()) == 0; }));
  if (!state_->connection.is_given) raise_read_ahead(mountpoint);
  on_mounted();
  Status outcome = serve(session, served.filesystem, [&] {
    served.stopping.cancel();
    on_signal();
  });
  const bool is_mounted = is_still_mounted(session);
  fuse_session_unmount(session);
  // Close the connection first: requests, and so the helper, would block while it is open.
  fuse_session_destroy(std::exchange(state_->session, nullptr));
  if (by_helper && is_mounted) {
    if (const Status gone = unmount_by_helper(mountpoint, /*lazy=*/true); !gone)
      log::warning("{}", gone.error().message);
  }
  return outcome;
}

}  // namespace ckptfs::fuse
