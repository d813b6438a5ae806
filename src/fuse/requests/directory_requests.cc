#include <cerrno>
#include <cstring>

#include "replies.h"

namespace ckptfs::fuse {
namespace {

void on_opendir(fuse_req_t request, fuse_ino_t /*inode*/, fuse_file_info* directory) {
  filesystem(request).before_listing();
  directory->fh = current.number;
  fuse_reply_open(request, directory);
}

void on_readdir(fuse_req_t request, fuse_ino_t inode, size_t room, off_t cookie,
                fuse_file_info* /*directory*/) {
  constexpr size_t kTypicalEntrySize = 40;
  const size_t limit = room / kTypicalEntrySize + 1;
  reply(request, filesystem(request).list({inode}, cookie, limit, caller_of(request)),
        [&](const auto& entries) {
          std::string packed(room, '\0');
          size_t used = 0;
          for (const fs::DirectoryEntry& entry : entries) {
            struct stat status{};
            status.st_ino = entry.id.value;
            status.st_mode = entry.type;
            const size_t size =
                fuse_add_direntry(request, &packed[used], room - used, entry.name.c_str(), &status,
                                  static_cast<off_t>(entry.cookie));
            if (size > room - used) break;
            used += size;
          }
          fuse_reply_buf(request, packed.data(), used);
        });
}

void on_fsyncdir(fuse_req_t request, fuse_ino_t /*inode*/, int /*data_only*/,
                 fuse_file_info* /*directory*/) {
  reply_status(request, filesystem(request).sync());
}

// Returns the conversation that the handle had, for the caller to end with no lock held.
std::shared_ptr<Conversation> swap_conversation(Served& state, uint64_t handle,
                                                std::shared_ptr<Conversation> next) {
  Lock lock(state.mutex);
  auto old = state.conversations.extract(handle);
  if (next) state.conversations.emplace(handle, std::move(next));
  return old ? old.mapped() : nullptr;
}

void on_releasedir(fuse_req_t request, fuse_ino_t /*inode*/, fuse_file_info* directory) {
  const auto ended = swap_conversation(served(request), directory->fh, nullptr);
  fuse_reply_err(request, 0);
}

Result<std::shared_ptr<Conversation>> find_conversation(Served& state, uint64_t handle) {
  Lock lock(state.mutex);
  const auto found = state.conversations.find(handle);
  if (found == state.conversations.end())
    return fail(Errc::cancelled, "this daemon was sent no request");
  return found->second;
}

Status start_conversation(fuse_req_t request, InodeId id, uint64_t handle, const void* input) {
  ControlPacket packet;
  std::memcpy(&packet, input, sizeof packet);
  if (packet.length > packet.text.size()) return fail(Errc::invalid, "the request is too long");
  Served& state = served(request);
  std::string text(packet.text.data(), packet.length);
  const std::shared_ptr<Conversation> last = find_conversation(state, handle).value_or(nullptr);
  swap_conversation(state, handle,
                    TRY(state.control.start(caller_of(request), id, std::move(text),
                                            last ? last->kept() : nullptr)));
  return {};
}

void on_ioctl(fuse_req_t request, fuse_ino_t inode, unsigned command, void* /*argument*/,
              fuse_file_info* directory, unsigned flags, const void* input, size_t input_size,
              size_t output_size) {
  const bool on_directory = (flags & FUSE_IOCTL_DIR) != 0;
  if (on_directory && command == kSendRequest && input_size == sizeof(ControlPacket)) {
    // The last daemon may have done some of the work, so the client decides whether to ask again.
    const Status started =
        current.repeats ? Status() : start_conversation(request, {inode}, directory->fh, input);
    if (!started) return reply_error(request, started.error());
    fuse_reply_ioctl(request, 0, nullptr, 0);
  } else if (on_directory && command == kReceiveReply && output_size == sizeof(ControlPacket)) {
    reply(request, find_conversation(served(request), directory->fh),
          [&](const auto& conversation) {
            const ControlPacket packet = conversation->receive();
            fuse_reply_ioctl(request, 0, &packet, sizeof packet);
          });
  } else if (on_directory && command == kNameStore && output_size == sizeof(ControlPacket)) {
    ControlPacket packet{.state = ControlPacket::last};
    packet.length =
        static_cast<uint32_t>(served(request).store.copy(packet.text.data(), packet.text.size()));
    fuse_reply_ioctl(request, 0, &packet, sizeof packet);
  } else {
    fuse_reply_err(request, ENOTTY);
  }
}

}  // namespace

void add_directory_requests(fuse_lowlevel_ops& operations) {
  operations.opendir = guarded<on_opendir>;
  operations.readdir = guarded<on_readdir>;
  operations.fsyncdir = guarded<on_fsyncdir>;
  operations.releasedir = guarded<on_releasedir>;
  operations.ioctl = guarded<on_ioctl>;
}

}  // namespace ckptfs::fuse
