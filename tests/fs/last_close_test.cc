#include <barrier>
#include <thread>

#include "support/test_volume.h"

namespace ckptfs::test {
namespace {

struct CountingHook final : fs::FileHook {
  explicit CountingHook(std::atomic<int>& count) : last_closes(count) {}

  Status last_close() override {
    ++last_closes;
    return {};
  }

  std::atomic<int>& last_closes;
};

struct CountingSharing final : fs::Sharing {
  std::unique_ptr<fs::FileHook> hook_for(InodeId /*id*/) override {
    return std::make_unique<CountingHook>(last_closes);
  }

  std::atomic<int> last_closes = 0;
};

struct LastCloseTest : VolumeTest {
  LastCloseTest() : VolumeTest(/*shared=*/false) {}
};

// It is what withdraws a shared file's announcement.
TEST_F(LastCloseTest, OneOfTwoReleasesAtOnceIsTheLast) {
  constexpr int kRounds = 20000;
  save("file", "");
  const InodeId id = id_of("file");
  CountingSharing sharing;
  fs::Observer observer;
  fs::SaveWatcher watcher;
  kv::Engine& records = volume_->records();
  const auto files = fs::LiveFilesystem::over(
      {records, records, store(), volume_->coordinator(), sharing, observer, watcher}, {});

  std::barrier together(2);
  const auto open_and_release = [&] {
    for (int round = 0; round < kRounds; ++round) {
      auto handle = must(files->open(kWriter, id, {})).handle;
      together.arrive_and_wait();
      handle.reset();
      together.arrive_and_wait();
    }
  };
  std::thread other(open_and_release);
  open_and_release();
  other.join();
  EXPECT_EQ(sharing.last_closes, kRounds);
}

}  // namespace
}  // namespace ckptfs::test
