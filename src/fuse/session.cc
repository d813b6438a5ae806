#include "ckptfs/fuse/session.h"

#include <sys/uio.h>

#include "ckptfs/fuse/device.h"
#include "ckptfs/volume/volume.h"
#include "connection/kernel_cache.h"
#include "connection/libfuse.h"
#include "connection/request_loop.h"
#include "requests/requests.h"

namespace ckptfs::fuse {
namespace {

constexpr unsigned kMaxBackgroundRequests = 64;
constexpr uint32_t kStatxOpcode = 52;  // Newer than the kernel's headers that we build with.
constexpr std::chrono::seconds kLongestPause{2};

void on_init(void* user_data, fuse_conn_info* kernel) {
  Connection& connection = *static_cast<Connection*>(user_data);
  kernel->max_write = RequestSlots::kMaxWrite;
  kernel->max_background = kMaxBackgroundRequests;
  kernel->max_readahead = kReadAheadKiB * kKiB;  // This can only lower it.
  // This feature would drop a file's cached pages at each change of its mtime.
  fuse_unset_feature_flag(kernel, FUSE_CAP_AUTO_INVAL_DATA);
  // Following a link such as "latest" must wait for auto-heal, so it has to reach the daemon.
  fuse_unset_feature_flag(kernel, FUSE_CAP_CACHE_SYMLINKS);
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

ssize_t write_reply(int fd, iovec* parts, int count, void* /*user_data*/) {
  // A notice to the kernel answers no request.
  if (static_cast<const fuse_out_header*>(parts->iov_base)->unique != 0) current.has_replied = true;
  return ::writev(fd, parts, count);
}

std::string key_of_init() { return Handover::key(Handover::Table::connection); }

}  // namespace

struct Session::State {
  State(Options options_in, Handover& handover_in)
      : options(std::move(options_in)),
        handover(handover_in),
        slots(options.request_memory),
        handles(handover),
        writers(handover) {}

  void serve(RequestSlots::Slot& slot, bool repeats) {
    fuse_in_header& header = slot.header;
    // libfuse 3.18 never answers STATX if it was built for an old glibc. To an unknown opcode it
    // says ENOSYS, and the kernel then uses GETATTR.
    if (header.opcode == kStatxOpcode) header.opcode = 0;
    if (header.opcode == FUSE_INIT)
      handover.put(key_of_init(), {reinterpret_cast<const char*>(&header), header.len});
    current = {header.unique, repeats, &slot.note};
    const fuse_buf request{.size = header.len, .mem = &header};
    fuse_session_process_buf(session.get(), &request);
  }

  // libfuse refuses all else until it has seen the connection's first request. The kernel ignores a
  // second answer to it.
  Status repeat_init() {
    std::string init(handover.inherited(key_of_init()).value_or(""));
    if (init.size() < sizeof(fuse_in_header)) return {};
    // There the numbers go up by one, and RequestSlots could not ask about a request.
    if (reinterpret_cast<const fuse_in_header*>(init.data())->unique % 2 != 0)
      return fail(Errc::unsupported, "before Linux 4.20, a mount cannot outlive its daemon");
    const fuse_buf request{.size = init.size(), .mem = init.data()};
    fuse_session_process_buf(session.get(), &request);
    return {};
  }

  const Options options;
  Handover& handover;
  Connection connection;
  SessionPtr session{nullptr, nullptr};
  RequestSlots slots;
  OpenHandles handles;
  WritingProcesses writers;
  // These exist while it serves.
  std::optional<HeldReplies> held_replies;
  std::optional<Served> served;
  std::optional<KernelCache> cache;
  std::optional<RequestLoop> loop;
  std::thread late_notices;
};

Session::Session(std::unique_ptr<State> state) : state_(std::move(state)) {}

Session::~Session() { stop(); }

Result<std::unique_ptr<Session>> Session::create(Options options, Handover& handover) {
  auto state = std::make_unique<State>(std::move(options), handover);
  const MountOptions& mount = state->options.mount;
  state->connection.is_given = given_connection(mount.mountpoint).has_value();
  state->session = TRY(new_session(mount, all_requests(mount.read_only), &state->connection));
  return std::unique_ptr<Session>(new Session(std::move(state)));
}

Status Session::reopen_files(volume::Volume& volume) {
  return state_->handles.reopen(volume.filesystem(), volume.may_reopen_files());
}

Status Session::start(volume::Volume& volume, ControlPort& control, Descriptor device,
                      std::function<void(Status)> on_end) {
  State& state = *state_;
  fuse_session* const session = state.session.get();
  const fuse_custom_io io{.writev = write_reply,
                          .read = [](int, void*, size_t, void*) -> ssize_t { return -1; }};
  TRY(call_libfuse("cannot serve the mount", [&] {
    return fuse_session_custom_io(session, &io, sizeof io, device.get()) == 0;
  }));
  const int fd = device.release();  // The session closes it.
  state.held_replies.emplace(volume.store(), state.handover, fd);
  state.connection.served = &state.served.emplace(
      volume.filesystem(), volume.locks(), volume.is_sole_writer(), control,
      state.options.mount.source, state.handles, state.writers, *state.held_replies,
      volume.is_follower() && ::geteuid() != 0 ? std::optional(::geteuid()) : std::nullopt);
  TRY(state.repeat_init());
  state.handover.forget_inherited();
  std::vector<RequestSlots::Slot*> unanswered = TRY(state.slots.find_unanswered(fd));
  if (state.options.fails_repeats) {
    for (RequestSlots::Slot* const slot : std::exchange(unanswered, {})) {
      send_reply(fd, slot->header.unique, EIO);
      state.slots.give_back(slot);
    }
  }
  state.cache.emplace(volume.filesystem().cache_notices(), session);
  state.loop.emplace(fd, state.slots, state.options.max_threads,
                     std::bind_front(&State::serve, &state), std::move(on_end));
  TRY(state.loop->start(unanswered));
  state.late_notices =
      start_thread("ckptfs-notice", [&volume] { volume.live().send_late_notices(); });
  return {};
}

std::vector<pid_t> Session::living_writers(size_t limit) { return state_->writers.living(limit); }

void Session::pause() { state_->loop->stop(after(kLongestPause)); }

void Session::stop() {
  State& state = *state_;
  if (state.served) state.served->stopping.cancel();
  // A notice may wait for a request, so finish all notices while requests are still served.
  if (state.served) state.served->filesystem.cache_notices().connect(nullptr);
  if (state.late_notices.joinable()) state.late_notices.join();
  state.loop.reset();
  state.cache.reset();
  state.held_replies.reset();
  state.served.reset();
  state.session.reset();
  state.handles.clear();
}

}  // namespace ckptfs::fuse
