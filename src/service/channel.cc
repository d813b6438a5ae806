#include "channel.h"

#include <sys/socket.h>

#include <cstring>

#include "ckptfs/base/wire.h"

namespace ckptfs::service {
namespace {

constexpr size_t kMaxMessage = 128 * kKiB;
constexpr size_t kMaxDescriptors = 8;

struct alignas(cmsghdr) Control {
  std::array<char, CMSG_SPACE(kMaxDescriptors * sizeof(int))> bytes{};
};

}  // namespace

std::string Start::encode() const {
  WireWriter out;
  out.text(settings).text(program).varint(restarts).text(last_end);
  return out.byte(is_successor ? 1 : 0)
      .byte(fails_repeats ? 1 : 0)
      .varint(watchdog_microseconds)
      .take();
}

// A later release may add fields at the end.
Result<Start> Start::decode(std::string_view text) {
  WireReader in(text);
  Start start{std::string(in.text()), std::string(in.text()), in.varint(), std::string(in.text()),
              in.byte() != 0,         in.byte() != 0,         in.varint()};
  if (!in.ok()) return fail(Errc::corrupt, "the supervisor's first message makes no sense");
  return start;
}

Result<std::pair<Channel, Channel>> Channel::make_pair() {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return fail_errno(errno, "cannot make a socket");
  return std::pair(Channel(Descriptor(ends[0])), Channel(Descriptor(ends[1])));
}

void Channel::send(Message::Kind kind, std::string_view text, uint64_t number,
                   const std::vector<int>& descriptors) const {
  CHECK(descriptors.size() <= kMaxDescriptors);
  std::string bytes = WireWriter().byte(static_cast<uint8_t>(kind)).varint(number).raw(text).take();
  iovec data{bytes.data(), std::min(bytes.size(), kMaxMessage)};
  msghdr message{.msg_iov = &data, .msg_iovlen = 1};
  Control control;
  if (const size_t size = descriptors.size() * sizeof(int); size > 0) {
    message.msg_control = control.bytes.data();
    message.msg_controllen = CMSG_SPACE(size);
    cmsghdr* const header = CMSG_FIRSTHDR(&message);
    *header = {.cmsg_len = CMSG_LEN(size), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    std::memcpy(CMSG_DATA(header), descriptors.data(), size);
  }
  (void)TEMP_FAILURE_RETRY(::sendmsg(socket_.get(), &message, MSG_NOSIGNAL));
}

std::optional<Message> Channel::receive() const {
  std::string bytes(kMaxMessage, '\0');
  iovec data{bytes.data(), bytes.size()};
  Control control;
  msghdr message{.msg_iov = &data,
                 .msg_iovlen = 1,
                 .msg_control = control.bytes.data(),
                 .msg_controllen = control.bytes.size()};
  ssize_t length = 0;
  // An end that went with a message unread gives ECONNRESET once, ahead of its own last words.
  while ((length = ::recvmsg(socket_.get(), &message, MSG_CMSG_CLOEXEC)) < 0 &&
         (errno == EINTR || errno == ECONNRESET)) {
  }
  if (length <= 0) return std::nullopt;
  WireReader in(std::string_view(bytes).substr(0, length));
  Message received{static_cast<Message::Kind>(in.byte()), in.varint(), std::string(in.rest())};
  if (const cmsghdr* const header = CMSG_FIRSTHDR(&message)) {
    std::vector<int> descriptors((header->cmsg_len - CMSG_LEN(0)) / sizeof(int));
    std::memcpy(descriptors.data(), CMSG_DATA(header), descriptors.size() * sizeof(int));
    for (const int fd : descriptors) received.descriptors.emplace_back(fd);
  }
  return received;
}

}  // namespace ckptfs::service
