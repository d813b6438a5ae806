#include "ckptfs/fuse/session.h"

#include <linux/fuse.h>

#include <cstdio>
#include <cstdlib>

#include "ckptfs/base/log.h"
#include "ckptfs/fuse/device.h"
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

// While it is set, libfuse's complaints go here, to become the cause of an error.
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
  return fail(Errc::io, "{}: {}", what, messages.empty() ? "fusermount3 failed" : messages);
}

void on_init(void* connection, fuse_conn_info* kernel) {
  kernel->max_write = kMiB;
  kernel->max_background = kMaxBackgroundRequests;
  // The first would drop a file's cached pages at each change of its mtime. With the second, the
  // kernel would leave it to us to clear set-user-id bits on chown.
  kernel->want &= ~(FUSE_CAP_AUTO_INVAL_DATA | FUSE_CAP_HANDLE_KILLPRIV);
  kernel->want |= kernel->capable & FUSE_CAP_CACHE_SYMLINKS;
  // On one machine, the kernel keeps locks itself.
  if (static_cast<Connection*>(connection)->served->filesystem.locks() == nullptr) {
    kernel->want &= ~(FUSE_CAP_POSIX_LOCKS | FUSE_CAP_FLOCK_LOCKS);
  }
}

fuse_lowlevel_ops all_requests() {
  fuse_lowlevel_ops operations{.init = on_init};
  add_name_requests(operations);
  add_attribute_requests(operations);
  add_directory_requests(operations);
  add_file_requests(operations);
  add_lock_requests(operations);
  return operations;
}

std::vector<std::string> arguments_for(const MountOptions& mount) {
  char* source = nullptr;
  CHECK(fuse_opt_add_opt_escaped(&source, ("fsname=" + mount.source).c_str()) == 0);
  std::vector<std::string> arguments = {"ckptfs", "-onoatime"};
  for (const std::string& option : mount.options) arguments.push_back("-o" + option);
  // Last, so that they stand: other commands find the mount by its type and source.
  arguments.push_back(fmt::format("-odefault_permissions,subtype=ckptfs,{}", source));
  std::free(source);
  return arguments;
}

ssize_t read_request(int fd, void* buffer, size_t size, void* user_data) {
  Connection& connection = *static_cast<Connection*>(user_data);
  connection.lookout.watch(fd);
  const ssize_t length = connection.handshake.read(fd, buffer, size);
  if (length >= static_cast<ssize_t>(sizeof(fuse_in_header))) {
    const auto* header = static_cast<const fuse_in_header*>(buffer);
    connection.lookout.note(header->opcode == FUSE_READ || header->len > kMaxSmallRequest);
  }
  return length;
}

Status serve(fuse_session* session, fs::Filesystem& filesystem,
             const std::function<void()>& on_signal) {
  const fuse_custom_io io{
      .writev =
          [](int fd, iovec* parts, int count, void* connection) {
            return static_cast<Connection*>(connection)->handshake.write(fd, parts, count);
          },
      .read = read_request};
  TRY(call_libfuse("cannot serve the mount", [&] {
    return fuse_session_custom_io(session, &io, fuse_session_fd(session)) == 0;
  }));
  const KernelCache cache(filesystem.cache_notices(), session);
  const StopSignals signals([&] {
    on_signal();
    // A notice may wait for a request, so the last must end while requests are still served.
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

Session::~Session() { fuse_session_destroy(state_->session); }

Result<std::unique_ptr<Session>> Session::prepare(MountOptions options) {
  if (const Status usable = try_device(); !usable) {
    return fail(usable.error().code, "{}; {}", usable.error().message,
                advice_for_device(usable.error()));
  }
  fuse_set_log_func(log_for_libfuse);
  auto state = std::make_unique<State>();
  state->options = std::move(options);
  fuse_args arguments = FUSE_ARGS_INIT(0, nullptr);
  for (const std::string& argument : arguments_for(state->options)) {
    CHECK(fuse_opt_add_arg(&arguments, argument.c_str()) == 0);
  }
  const Status made = call_libfuse("cannot use these mount options", [&] {
    const fuse_lowlevel_ops operations = all_requests();
    state->session =
        fuse_session_new(&arguments, &operations, sizeof operations, &state->connection);
    return state->session != nullptr;
  });
  fuse_opt_free_args(&arguments);
  TRY(made);
  hold_stop_signals();
  return std::unique_ptr<Session>(new Session(std::move(state)));
}

Status Session::run(fs::Filesystem& filesystem, ControlPort& control,
                    const std::function<void()>& on_mounted,
                    const std::function<void()>& on_signal) {
  fuse_session* const session = state_->session;
  const std::string& mountpoint = state_->options.mountpoint;
  Served served{filesystem, control};
  state_->connection.served = &served;
  TRY(call_libfuse("cannot mount on " + mountpoint,
                   [&] { return fuse_session_mount(session, mountpoint.c_str()) == 0; }));
  state_->connection.handshake.note_mount(mountpoint);
  on_mounted();
  Status outcome = serve(session, filesystem, [&] {
    served.stopping = true;
    on_signal();
  });
  fuse_session_unmount(session);
  return outcome;
}

}  // namespace ckptfs::fuse
