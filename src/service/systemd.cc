#include "systemd.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <charconv>
#include <cstddef>
#include <cstdlib>

#include "ckptfs/base/descriptor.h"

namespace ckptfs::service {
namespace {

std::string_view variable(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace

bool notify_systemd(std::string_view state) {
  const std::string_view path = variable("NOTIFY_SOCKET");
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.empty() || path.size() > sizeof address.sun_path) return false;
  path.copy(address.sun_path, path.size());
  if (path[0] == '@') address.sun_path[0] = '\0';  // An abstract socket.
  const Descriptor socket(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  return ::sendto(socket.get(), state.data(), state.size(), MSG_NOSIGNAL,
                  reinterpret_cast<const sockaddr*>(&address),
                  static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + path.size())) >= 0;
}

std::chrono::microseconds watchdog_timeout() {
  const std::string_view watched = variable("WATCHDOG_PID");
  if (!watched.empty() && watched != std::to_string(::getpid())) return {};
  const std::string_view text = variable("WATCHDOG_USEC");
  int64_t microseconds = 0;
  std::from_chars(text.begin(), text.end(), microseconds);
  return std::chrono::microseconds(std::max<int64_t>(microseconds, 0));
}

}  // namespace ckptfs::service
