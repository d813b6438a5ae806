#include <future>

#include "support/test_volume.h"

namespace ckptfs::test {
namespace {

struct CallingHook final : fs::FileHook {
  explicit CallingHook(std::function<void()> call) : on_last_close(std::move(call)) {}

  Status last_close() override {
    on_last_close();
    return {};
  }

  std::function<void()> on_last_close;
};

struct CallingSharing final : fs::Sharing {
  std::unique_ptr<fs::FileHook> hook_for(InodeId /*id*/) override {
    return std::make_unique<CallingHook>(on_last_close);
  }

  std::function<void()> on_last_close;
};

struct LastCloseTest : VolumeTest {
  LastCloseTest() : VolumeTest(/*shared=*/false) {}
};

// The last close is what withdraws a shared file's announcement.
TEST_F(LastCloseTest, AReleaseThatOverlapsAnotherIsALastCloseToo) {
  save("file", "");
  const InodeId id = id_of("file");
  CallingSharing sharing;
  fs::Observer observer;
  fs::SaveWatcher watcher;
  kv::Engine& records = volume_->records();
  const auto files = fs::LiveFilesystem::over(
      {records, records, store(), volume_->coordinator(), sharing, observer, watcher}, {});
  const auto open_and_release = [&] { must(files->open(kWriter, id, {})); };

  std::atomic<int> last_closes = 0;
  std::future<void> second;
  sharing.on_last_close = [&] {
    if (++last_closes > 1) return;
    second = std::async(std::launch::async, open_and_release);
    second.wait_for(std::chrono::milliseconds(200));  // Time to slip past, if it can.
  };
  open_and_release();
  second.get();
  EXPECT_EQ(last_closes, 2);
}

}  // namespace
}  // namespace ckptfs::test
