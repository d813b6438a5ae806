#include "ckptfs/fuse/kernel_mount.h"

#include <poll.h>

#include <algorithm>

#include "ckptfs/base/log.h"
#include "ckptfs/fuse/device.h"
#include "ckptfs/fuse/fusermount.h"
#include "libfuse.h"

namespace ckptfs::fuse {
namespace {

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

}  // namespace

struct KernelMount::State {
  MountOptions options;
  SessionPtr session;
  bool by_helper = false;
  HelperMount helper = HelperMount();
};

KernelMount::KernelMount(std::unique_ptr<State> state) : state_(std::move(state)) {}

KernelMount::~KernelMount() { state_->session.reset(); }  // Before the helper looks at the mount.

Result<std::unique_ptr<KernelMount>> KernelMount::prepare(MountOptions options) {
  TRY(check_means_to_mount(options.mountpoint));
  SessionPtr session = TRY(new_session(options, {}, nullptr));
  return std::unique_ptr<KernelMount>(
      new KernelMount(std::make_unique<State>(State{std::move(options), std::move(session)})));
}

Status KernelMount::mount() {
  const std::string& mountpoint = state_->options.mountpoint;
  const bool is_given = given_connection(mountpoint).has_value();
  const bool auto_unmounts = std::ranges::count(all_options(state_->options), "auto_unmount") > 0;
  state_->by_helper = !is_given && (auto_unmounts || !may_mount_directly());
  if (state_->by_helper)
    state_->helper = TRY(mount_by_helper(mountpoint, all_options(state_->options)));
  const std::string target =
      state_->by_helper ? fmt::format("/dev/fd/{}", state_->helper.device.release()) : mountpoint;
  TRY(call_libfuse("cannot mount on " + mountpoint,
                   [&] { return fuse_session_mount(state_->session.get(), target.c_str()) == 0; }));
  if (!is_given) raise_read_ahead(mountpoint);
  return {};
}

int KernelMount::descriptor() const {
  return state_->session ? fuse_session_fd(state_->session.get()) : -1;
}

int KernelMount::helper_channel() const { return state_->helper.channel.get(); }

// With no events requested, poll() reports only a connection that has ended.
bool KernelMount::is_connected() const {
  pollfd connection{.fd = descriptor()};
  return connection.fd >= 0 && ::poll(&connection, 1, 0) == 0;
}

void KernelMount::unmount() {
  if (descriptor() < 0) return;
  const bool was_connected = is_connected();
  fuse_session_unmount(state_->session.get());
  // Close the connection first: requests, and so the helper, would block while it is open.
  state_->session.reset();
  if (!state_->by_helper || !was_connected) return;
  if (const Status gone = unmount_by_helper(state_->options.mountpoint, /*lazy=*/true); !gone)
    log::warning("{}", gone.error().message);
}

}  // namespace ckptfs::fuse
