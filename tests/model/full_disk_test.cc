#include <gtest/gtest.h>

#include <filesystem>
#include <thread>

#include "kv/rocks/database.h"
#include "machine.h"
#include "support/temp_directory.h"

namespace ckptfs::test {
namespace {

// The first new file is a log, and the second a table whose flush a write comes to wait for.
TEST(FullDiskTest, TheDatabaseGoesOnAfterItHadNoRoomForANewFile) {
  using kv::RocksDatabase;
  for (const int failing : {0, 1}) {
    const TempDirectory directory;
    std::filesystem::create_directory(directory / "store");
    std::atomic<int> left = -1;
    Machine machine({}, 0, [&](Machine::Call call, const auto&) -> Status {
      return call == Machine::Call::create && left-- == 0 ? fail(Errc::no_space, "injected")
                                                          : Status();
    });
    const auto database = RocksDatabase::open(machine, directory / "store/metadata",
                                              RocksDatabase::Mode::create, kMiB / 2);
    ASSERT_TRUE(database);
    left = failing;
    const Deadline limit = after(std::chrono::minutes(1));
    for (int key = 0; key < 20; ++key) {
      const kv::Writes writes = {{std::to_string(key), std::string(100 * kKiB, 'x')}};
      while ((*database)->write(writes, std::nullopt, RocksDatabase::Sync::no).is(Errc::no_space) &&
             now() < limit) {
        std::this_thread::sleep_for(std::chrono::milliseconds(10));
        (*database)->resume();
      }
    }
    EXPECT_LT(left, 0);
    EXPECT_EQ((*database)->scan(kv::all_keys(), SIZE_MAX)->size(), 20U) << failing;
  }
}

}  // namespace
}  // namespace ckptfs::test
