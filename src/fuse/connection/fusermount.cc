#include "ckptfs/fuse/fusermount.h"

#include <fcntl.h>
#include <sys/socket.h>

#include <array>
#include <cstring>
#include <sstream>

#include "ckptfs/base/bytes.h"
#include "ckptfs/base/child.h"
#include "ckptfs/fuse/apparmor.h"

namespace ckptfs::fuse {
namespace {

struct Running {
  pid_t child;
  Descriptor complaints;
};

Result<Running> start(const std::vector<std::string>& command, int channel) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return fail_errno(errno, "cannot make a pipe");
  Descriptor complaints(ends[0]);
  const Descriptor to_us(ends[1]);
  const ChildSetup setup{
      .descriptors = {ChildSetup::kNothing, ChildSetup::kNothing, to_us.get(), channel},
      .variables = {"_FUSE_COMMFD=3"}};
  const pid_t child = TRY(spawn(command, setup));
  return Running{child, std::move(complaints)};
}

Status finish(Running helper) {
  std::string said = read_to_end(std::exchange(helper.complaints, Descriptor()), 16 * kKiB);
  if (wait_for_child(helper.child) == 0) return {};
  said.resize(said.find_last_not_of('\n') + 1);
  return fail(Errc::io, "{}", said.empty() ? "fusermount failed" : said);
}

Descriptor receive_descriptor(const Descriptor& channel) {
  char byte = 0;
  iovec data{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr message{.msg_iov = &data,
                 .msg_iovlen = 1,
                 .msg_control = control.data(),
                 .msg_controllen = control.size()};
  if (TEMP_FAILURE_RETRY(::recvmsg(channel.get(), &message, MSG_CMSG_CLOEXEC)) <= 0)
    return Descriptor();
  const cmsghdr* const header = CMSG_FIRSTHDR(&message);
  int fd = -1;
  if (header != nullptr && header->cmsg_type == SCM_RIGHTS)
    std::memcpy(&fd, CMSG_DATA(header), sizeof fd);
  return Descriptor(fd);
}

}  // namespace

Result<std::string> find_fusermount() {
  const char* const path = std::getenv("PATH");
  for (const char* name : {"/fusermount3", "/fusermount"}) {
    std::istringstream folders(fmt::format("{}:/usr/bin:/bin", path != nullptr ? path : ""));
    for (std::string folder; std::getline(folders, folder, ':');) {
      if (folder.starts_with('/') && ::access((folder + name).c_str(), X_OK) == 0)
        return folder + name;
    }
  }
  return fail(Errc::not_found, "neither fusermount3 nor fusermount is installed");
}

Result<HelperMount> mount_by_helper(const std::string& mountpoint,
                                    const std::vector<std::string>& options) {
  const std::string program = TRY(find_fusermount());
  // FUSE 3 always allows a non-empty mountpoint, and rejects the option.
  std::string list = program.ends_with('3') ? "" : "nonempty,";
  bool stays = false;
  for (const std::string& option : options) {
    stays = stays || option == "auto_unmount";
    // libfuse handles this itself, and enforces allow_root on top of allow_other.
    if (option == "debug") continue;
    list += (option == "allow_root" ? "allow_other" : option) + ",";
  }
  list.pop_back();

  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return fail_errno(errno, "cannot make a socket");
  Descriptor channel(ends[0]);
  Running helper = TRY(start({program, "-o", list, "--", mountpoint}, Descriptor(ends[1]).get()));
  Descriptor device = receive_descriptor(channel);
  const Status ended = device && stays ? Status() : finish(std::move(helper));
  if (device) return HelperMount{std::move(device), std::move(channel)};
  const std::string advice = advice_for_apparmor(mountpoint);
  return fail(Errc::io, "cannot mount on {}: {}{}", mountpoint,
              ended ? program + " gave no connection" : ended.error().message,
              advice.empty() ? "" : "; AppArmor may forbid it there: " + advice);
}

Status unmount_by_helper(const std::string& mountpoint, bool lazy) {
  const auto run = [&]() -> Status {
    const std::string program = TRY(find_fusermount());
    return finish(
        TRY(start({program, lazy ? "-uz" : "-u", "--", mountpoint}, ChildSetup::kNothing)));
  };
  const Status ran = run();
  if (ran) return {};
  return fail(ran.error().code, "cannot unmount {}: {}", mountpoint, ran.error().message);
}

}  // namespace ckptfs::fuse
