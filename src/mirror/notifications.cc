#include "notifications.h"

#include <sys/inotify.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "ckptfs/base/bytes.h"

namespace ckptfs::mirror {
namespace {

using Kind = Notification::Kind;

constexpr uint32_t kEvents = IN_CREATE | IN_MODIFY | IN_CLOSE_WRITE | IN_MOVE | IN_DELETE |
                             IN_ATTRIB | IN_ONLYDIR | IN_DONT_FOLLOW | IN_EXCL_UNLINK;
constexpr size_t kMostAtOnce = 65536;

Kind kind_of(uint32_t mask) {
  if ((mask & (IN_CREATE | IN_MODIFY)) != 0) return Kind::written;
  if ((mask & IN_CLOSE_WRITE) != 0) return Kind::closed;
  return (mask & IN_MOVED_TO) != 0 ? Kind::moved_in : Kind::touched;
}

}  // namespace

Notifications::Notifications(const PlainTree& tree)
    : tree_(tree), queue_(::inotify_init1(IN_NONBLOCK | IN_CLOEXEC)) {}

Status Notifications::watch(const std::string& directory) {
  if (!queue_) return fail(Errc::no_space, "fs.inotify.max_user_instances is used up");
  const int number = ::inotify_add_watch(queue_.get(), tree_.full(directory).c_str(), kEvents);
  if (number >= 0) directories_[number] = directory;
  if (number >= 0 || errno == ENOENT || errno == ENOTDIR || errno == EACCES) return {};
  if (errno == ENOSPC) return fail(Errc::no_space, "fs.inotify.max_user_watches is used up");
  return fail_errno(errno, "inotify failed");
}

void Notifications::forget_below(const std::string& directory) {
  std::erase_if(directories_, [&](const auto& watched) {
    const bool has_moved = is_within(watched.second, directory);
    if (has_moved) ::inotify_rm_watch(queue_.get(), watched.first);
    return has_moved;
  });
}

std::vector<Notification> Notifications::take() {
  std::vector<Notification> all;
  std::array<char, 16 * kKiB> buffer;
  while (queue_ && all.size() < kMostAtOnce) {
    const ssize_t length = ::read(queue_.get(), buffer.data(), buffer.size());
    if (length <= 0) break;
    inotify_event event{};
    for (size_t at = 0; at < static_cast<size_t>(length); at += sizeof event + event.len) {
      std::memcpy(&event, &buffer[at], sizeof event);
      if ((event.mask & IN_Q_OVERFLOW) != 0) all.push_back({Kind::lost});
      if ((event.mask & IN_IGNORED) != 0) directories_.erase(event.wd);
      const auto directory = directories_.find(event.wd);
      if (directory == directories_.end() || event.len == 0) continue;
      const std::string_view name = &buffer[at + sizeof event];
      if (is_reserved(name)) continue;
      const bool is_directory = (event.mask & IN_ISDIR) != 0;
      all.push_back({kind_of(event.mask), join_path(directory->second, name), is_directory});
      if ((event.mask & IN_MOVED_TO) != 0 && event.cookie == last_moved_.first)
        all.back().source = last_moved_.second;
      const bool has_moved = (event.mask & IN_MOVED_FROM) != 0;
      if (has_moved) last_moved_ = {event.cookie, all.back().path};
      if (!is_directory || (!has_moved && (event.mask & IN_DELETE) == 0)) continue;
      all.push_back({has_moved ? Kind::directory_moved : Kind::directory_removed, all.back().path});
      if (has_moved) forget_below(all.back().path);
    }
  }
  return all;
}

}  // namespace ckptfs::mirror
