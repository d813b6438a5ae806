#include "ckptfs/base/capped_disk.h"

#include <gtest/gtest.h>

#include "ckptfs/base/units.h"
#include "support/expect.h"
#include "support/faulty_disk.h"
#include "support/files.h"
#include "support/temp_directory.h"

namespace ckptfs::test {
namespace {

class CappedDiskTest : public testing::Test {
 protected:
  static constexpr uint64_t kCap = 16 * kMiB;

  void SetUp() override { must(real_.make_directory(folder_)); }
  Capacity capacity(Disk& disk) { return must(disk.capacity(folder_)); }

  TempDirectory directory_;
  FaultyDisk real_;
  const std::string folder_ = directory_ / "store";
  const std::string path_ = folder_ + "/pack";
  const std::string bytes_ = std::string(4 * kMiB, 'x');
};

TEST_F(CappedDiskTest, AWriteThatAMeasurementOverlapsCountsOnce) {
  const auto disk = capped_disk(real_, folder_, kCap);
  real_.set_hook([&](FaultyDisk::Call, const std::string& path) {
    write_file(path, bytes_);
    capacity(*disk);
    return Status();
  });
  must(must(disk->open(path_, {.create = true}))->write_at(0, bytes_of(bytes_)));
  EXPECT_EQ(capacity(*disk).available_bytes, kCap - bytes_.size());
}

TEST_F(CappedDiskTest, WhatAFailedWriteLeavesCountsUntilItIsRemoved) {
  const auto disk = capped_disk(real_, folder_, kCap);
  write_file(folder_ + "/other", bytes_);
  capacity(*disk);
  real_.set_hook([&](FaultyDisk::Call, const std::string& path) -> Status {
    write_file(path, bytes_.substr(0, kMiB));
    return fail(Errc::io, "broken");
  });
  EXPECT_FALSE(must(disk->open(path_, {.create = true}))->write_at(0, bytes_of(bytes_)));
  EXPECT_EQ(capacity(*disk).available_bytes, kCap - bytes_.size() - kMiB);
  must(disk->remove(path_));
  EXPECT_EQ(capacity(*disk).available_bytes, kCap - bytes_.size());
}

TEST_F(CappedDiskTest, SpaceFreedJustAfterAWriteFailedIsWithinTheQuota) {
  const auto disk = capped_disk(real_, folder_, std::nullopt);
  real_.limit_space(kGiB, folder_);
  write_file(folder_ + "/kept", bytes_);
  write_file(folder_ + "/freed", bytes_);
  real_.set_hook([&](FaultyDisk::Call, const std::string&) -> Status {
    (void)disk->remove(folder_ + "/freed");
    return fail(Errc::no_space, "over quota");
  });
  const auto file = must(disk->open(path_, {.create = true}));
  EXPECT_FALSE(file->write_at(0, bytes_of(bytes_)));
  EXPECT_EQ(capacity(*disk).total_bytes, 2 * bytes_.size());
  EXPECT_EQ(capacity(*disk).available_bytes, bytes_.size());

  // With nothing freed, a failure shows that others have taken the rest.
  EXPECT_FALSE(file->write_at(0, bytes_of(bytes_)));
  EXPECT_EQ(capacity(*disk).total_bytes, bytes_.size());
}

}  // namespace
}  // namespace ckptfs::test
