#include "ckptfs/fuse/session.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/statvfs.h>

#include <filesystem>
#include <stdexcept>

#include "ckptfs/base/descriptor.h"
#include "ckptfs/fuse/device.h"
#include "support/test_volume.h"

namespace ckptfs::test {
namespace {

struct ThrowingPort final : fuse::ControlPort {
  Result<std::unique_ptr<fuse::Conversation>> start(const fs::Caller& /*caller*/,
                                                    InodeId /*directory*/, std::string /*request*/,
                                                    std::shared_ptr<void> /*kept*/) override {
    throw std::runtime_error("a library has thrown");
  }
};

using SessionTest = VolumeTest;

TEST_F(SessionTest, AnExceptionFailsOnlyItsOwnRequest) {
  if (!fuse::may_mount_directly() || !fuse::try_device())
    GTEST_SKIP() << "NOT TESTED: it takes root and /dev/fuse";
  const std::string mountpoint = directory_ / "mount";
  std::filesystem::create_directory(mountpoint);
  const auto use = [&] {
    {
      const Descriptor root(::open(mountpoint.c_str(), O_RDONLY | O_DIRECTORY));
      fuse::ControlPacket packet;
      const int outcome = ::ioctl(root.get(), fuse::kSendRequest, &packet);
      EXPECT_EQ(outcome == 0 ? 0 : errno, EIO);
      struct statvfs figures{};
      EXPECT_EQ(::fstatvfs(root.get(), &figures), 0);
    }
    EXPECT_EQ(::umount2(mountpoint.c_str(), MNT_DETACH), 0);
  };

  ThrowingPort port;
  const auto mount = must(fuse::KernelMount::prepare({path_, mountpoint}));
  must(mount->mount());
  const Descriptor memory(::memfd_create("requests", MFD_CLOEXEC));
  const auto session =
      must(fuse::Session::create({{path_, mountpoint}, memory.get()}, Handover::none()));
  must(
      session->start(*volume_, port, Descriptor(::dup(mount->descriptor())), [](const Status&) {}));
  use();
}

}  // namespace
}  // namespace ckptfs::test
