#include "ckptfs/fuse/client.h"

#include <fcntl.h>

#include <cerrno>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <thread>

#include "ckptfs/base/descriptor.h"
#include "ckptfs/base/hash.h"
#include "ckptfs/fuse/control_port.h"
#include "ckptfs/fuse/mounts.h"

namespace ckptfs::fuse {
namespace {

constexpr std::chrono::milliseconds kPause{100};

Failure cannot_reach(const std::string& path) {
  const int error_number = errno;
  if (error_number != ENOTCONN && error_number != ECONNABORTED)
    return fail_errno(error_number, path);
  return fail(Errc::io, "the daemon that served {} has died; mount the store there again", path);
}

Result<std::string> converse(const Descriptor& handle, const std::string& directory,
                             const std::string& request, const OnProgress& on_progress) {
  ControlPacket packet;
  if (request.size() > packet.text.size()) return fail(Errc::invalid, "the request is too long");
  packet.length = static_cast<uint32_t>(request.copy(packet.text.data(), request.size()));
  while (::ioctl(handle.get(), kSendRequest, &packet) != 0) {
    if (errno != EBUSY) return cannot_reach(directory);
    std::this_thread::sleep_for(kPause);
  }
  std::string reply;
  do {
    if (::ioctl(handle.get(), kReceiveReply, &packet) != 0) {
      if (errno != ECANCELED) return cannot_reach(directory);
      return fail(Errc::cancelled,
                  "the daemon was restarted while the command ran; see what it has done, and run "
                  "it again if need be");
    }
    if (packet.state == ControlPacket::working) {
      on_progress(packet.done_bytes, packet.total_bytes);
    }
    reply.append(packet.text.data(), std::min<size_t>(packet.length, packet.text.size()));
  } while (packet.state != ControlPacket::last);
  return reply;
}

}  // namespace

Status add_target(Json& request, const std::string& subject, const std::string& target) {
  std::filesystem::path path = std::filesystem::absolute(target).lexically_normal();
  if (!path.has_filename()) path = path.parent_path();
  const std::string directory = resolve_path(path.parent_path());
  struct stat status{};
  if (::stat(directory.c_str(), &status) != 0) return cannot_reach(directory);
  const std::optional<Mount> from = mount_holding(resolve_path(subject));
  const std::optional<Mount> to = mount_holding(directory);
  if (from && (!to || to->store != from->store)) {
    return fail(Errc::cross_device, "{} is not in the same mount as {}; use cp to leave it", target,
                subject);
  }
  request["target_directory"] = status.st_ino;
  request["target_name"] = to_hex(bytes_of(path.filename().string()));
  return {};
}

Result<Json> ask_mount(const std::string& path, Json request, const OnProgress& on_progress) {
  const Client client = TRY(Client::open(path, request));
  return client.ask(std::move(request), on_progress);
}

Result<Client> Client::open(const std::string& path, const Json& first) {
  std::error_code absent;
  const std::filesystem::path given = std::filesystem::absolute(path, absent);
  if (!given.is_absolute())
    return fail(Errc::not_found, "the working directory has been removed; give a full path");
  const bool is_link = first.contains("names_a_link_itself") && is_symlink(given, absent);
  std::filesystem::path directory = resolve_path(is_link ? given.parent_path().string() : path);
  const std::filesystem::path resolved = is_link ? directory / given.filename() : directory;
  for (struct stat status{}; !S_ISDIR(status.st_mode);) {
    const bool found = ::stat(directory.c_str(), &status) == 0;
    if (!found && errno != ENOENT) return cannot_reach(path);
    if (!found && !first.contains("may_be_removed")) {
      const bool may_be_kept = mount_holding(directory).has_value();
      return fail(Errc::not_found, "{}: No such file or directory{}", path,
                  may_be_kept ? "; if it was removed, see ckptfs trash" : "");
    }
    if (!found || !S_ISDIR(status.st_mode)) directory = directory.parent_path();
  }
  if (!mount_holding(directory)) return not_in_a_mount(path);
  Client client;
  client.directory_ = directory;
  if (directory != resolved) client.below_ = resolved.lexically_relative(directory);
  client.handle_ = Descriptor(::open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!client.handle_) return cannot_reach(directory);
  return client;
}

Result<Json> Client::ask(Json request, const OnProgress& on_progress) const {
  if (!below_.empty()) request["below"] = to_hex(bytes_of(below_));
  Result<std::string> answer = converse(handle_, directory_, request.dump(), on_progress);
  // Not for ever: the command may be what makes the daemon crash.
  for (int tries = 1; answer.is(Errc::cancelled) && admin::may_repeat(request) && tries < 4;
       ++tries)
    answer = converse(handle_, directory_, request.dump(), on_progress);
  const std::string text = TRY(std::move(answer));
  Json reply = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (reply.contains("result")) return std::move(reply["result"]);
  if (reply.contains("error") && reply["error"].is_string()) {
    return fail(Errc::io, "{}", reply["error"].get<std::string>());
  }
  return fail(Errc::io, "the mount's reply makes no sense");
}

}  // namespace ckptfs::fuse
