#pragma once

#include <memory>
#include <string>
#include <vector>

#include "ckptfs/base/result.h"

namespace ckptfs::fuse {

// As /proc/mounts shows it.
constexpr std::string_view kFilesystemType = "fuse.ckptfs";

struct MountOptions {
  std::string source;
  std::string mountpoint;            // Absolute, or /dev/fd/N.
  std::vector<std::string> options;  // As given to -o.
  bool read_only = false;
};

// A mount and its connection, which lasts while any process holds the descriptor. It answers no
// request. Not thread-safe.
class KernelMount {
 public:
  // Checks that FUSE and these options can be used. Changes nothing.
  static Result<std::unique_ptr<KernelMount>> prepare(MountOptions options);
  // Without unmount(), it leaves a mount whose calls fail with ENOTCONN.
  ~KernelMount();

  Status mount();
  int descriptor() const;  // Negative unless it is mounted.
  // With auto_unmount, the helper looks at the mount once no process holds this. Else negative.
  int helper_channel() const;
  // False once someone has unmounted it.
  bool is_connected() const;
  // Lazily. No other process may hold the descriptor, or calls would block.
  void unmount();

 private:
  struct State;
  explicit KernelMount(std::unique_ptr<State> state);

  const std::unique_ptr<State> state_;
};

}  // namespace ckptfs::fuse
