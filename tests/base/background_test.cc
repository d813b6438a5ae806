#include <stdexcept>
#include <thread>

#include "ckptfs/base/background_task.h"
#include "ckptfs/base/load_gauge.h"
#include "support/expect.h"
#include "support/files.h"

namespace ckptfs::test {
namespace {

using namespace std::chrono_literals;

TEST(BackgroundTask, AWakeFromBeforeTheStartIsKeptAndALaterOneDoesNotPutItOff) {
  std::atomic<int> steps = 0;
  BackgroundTask task("test", 24h, [&](Progress&) {
    ++steps;
    return Status();
  });
  task.wake_in(1ms);
  task.wake();
  task.wake_in(kNever);
  task.start();
  EXPECT_TRUE(eventually([&] { return steps == 1; }));
  EXPECT_TRUE(task.stop());
  EXPECT_FALSE(task.stop());
}

TEST(BackgroundTask, AStepThatFailsOrThrowsIsTriedAgain) {
  std::atomic<int> steps = 0;
  BackgroundTask task("test", 0ms, [&](Progress&) -> Status {
    if (++steps == 1) return fail(Errc::unavailable, "away");
    if (steps == 2) throw std::runtime_error("thrown");
    return {};
  });
  task.wake();
  task.start();
  EXPECT_TRUE(eventually([&] { return steps == 3; }));
}

TEST(BackgroundTask, StoppingCancelsTheStepThatIsRunning) {
  std::atomic<bool> running = false;
  bool slept = true;
  BackgroundTask task("test", 0ms, [&](Progress& progress) {
    running = true;
    slept = progress.sleep(24h);
    return progress.keep_going();
  });
  task.wake();
  task.start();
  ASSERT_TRUE(eventually([&] { return running.load(); }));
  task.stop();
  EXPECT_FALSE(slept);
}

TEST(Cancellation, APollEndsASleep) {
  int polls = 0;
  EXPECT_FALSE(Cancellation([&] { return ++polls > 3; }).sleep(24h));
}

TEST(Cancellation, AScopeHoldsForItsThreadUntilItEnds) {
  {
    const Cancellation::Scope scope(Cancellation::immediate());
    EXPECT_TRUE(Cancellation::of_this_thread().is_cancelled());
    std::thread([] { EXPECT_FALSE(Cancellation::of_this_thread().is_cancelled()); }).join();
  }
  EXPECT_FALSE(Cancellation::of_this_thread().is_cancelled());
}

TEST(LoadGauge, ALogIsNoLoadAndAReadIsNoSave) {
  LoadGauge load;
  for (int line = 0; line < 1000; ++line) load.note_write(100);
  EXPECT_FALSE(load.is_busy());
  EXPECT_TRUE(eventually([&] {
    load.note_read(kMiB);
    return load.is_busy();
  }));
  EXPECT_FALSE(load.is_saving());
  EXPECT_TRUE(eventually([&] {
    load.note_packing(kMiB);
    return load.is_saving();
  }));
  EXPECT_TRUE(eventually([&] { return !load.is_busy(); }));
}

}  // namespace
}  // namespace ckptfs::test
