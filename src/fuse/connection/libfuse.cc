#include "libfuse.h"

#include <fmt/ranges.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <sstream>

#include "ckptfs/base/log.h"

namespace ckptfs::fuse {
namespace {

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

}  // namespace

Status call_libfuse(std::string_view what, const std::function<bool()>& call) {
  std::string messages;
  captured_messages = &messages;
  const bool succeeded = call();
  captured_messages = nullptr;
  if (succeeded) return {};
  return fail(Errc::io, "{}: {}", what, messages.empty() ? "libfuse gave no reason" : messages);
}

std::vector<std::string> all_options(const MountOptions& mount) {
  std::vector<std::string> options = {"noatime"};
  for (const std::string& list : mount.options) {
    std::istringstream stream(list);
    for (std::string option; std::getline(stream, option, ',');) {
      // Requests are read from the device, so that the next daemon can find them.
      if (!option.starts_with("io_uring")) options.push_back(option);
    }
  }
  char* source = nullptr;
  CHECK(fuse_opt_add_opt_escaped(&source, ("fsname=" + mount.source).c_str()) == 0);
  // Last, so that they override the user's: commands find the mount by its type and source.
  options.insert(options.end(), {"default_permissions", "subtype=ckptfs", source});
  std::free(source);
  return options;
}

Result<SessionPtr> new_session(const MountOptions& mount, const fuse_lowlevel_ops& operations,
                               void* user_data) {
  fuse_set_log_func(log_for_libfuse);
  fuse_args arguments = FUSE_ARGS_INIT(0, nullptr);
  CHECK(fuse_opt_add_arg(&arguments, "ckptfs") == 0);
  CHECK(fuse_opt_add_arg(&arguments,
                         fmt::format("-o{}", fmt::join(all_options(mount), ",")).c_str()) == 0);
  SessionPtr session(nullptr, fuse_session_destroy);
  const Status made = call_libfuse("cannot use these mount options", [&] {
    session.reset(fuse_session_new(&arguments, &operations, sizeof operations, user_data));
    return session != nullptr;
  });
  fuse_opt_free_args(&arguments);
  TRY(made);
  return session;
}

}  // namespace ckptfs::fuse
