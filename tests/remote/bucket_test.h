#pragma once

#include "support/data.h"
#include "support/files.h"
#include "support/memory_bucket.h"
#include "support/test_volume.h"

namespace ckptfs::test {

using remote::Start;

// A store with a bucket, whose snapshots are so frequent, and whose deletes so prompt, that all of
// it happens in a moment.
class BucketTest : public VolumeTest {
 protected:
  BucketTest() {
    config_.bucket = {.url = "s3://bucket/prefix",
                      .linger = std::chrono::milliseconds(1),
                      .segments_per_snapshot = 4,
                      .open_bucket = [this] { return std::make_unique<MemoryBucket>(bucket_); }};
    move_to_new_machine(Start::create);
  }

  // Returns the old one, still running.
  std::unique_ptr<volume::Volume> move_to_new_machine(Start start) {
    std::unique_ptr<volume::Volume> old = std::move(volume_);
    path_ = directory_ / fmt::format("machine-{}", ++machines_);
    config_.bucket.start = start;
    config_.bucket.uploads = start != Start::look;
    config_.keep_freed.reset();
    if (start != Start::look) config_.keep_freed = std::chrono::seconds(0);
    reopen();
    return old;
  }

  static Status upload(volume::Volume& volume) {
    TRY(volume.filesystem().sync());
    Progress progress;
    return volume.wait_for_uploads(progress);
  }

  static std::string bytes_at(int step) { return random_bytes(20 * kKiB, step); }

  // Each keeps the last two, and then names the newest.
  void take_steps(int count, bool wait = true) {
    for (int i = 0; i < count; ++i) {
      ++step_;
      save(fmt::format("step-{}", step_), bytes_at(step_));
      save("latest", std::to_string(step_));
      if (step_ > 2) must(tree().unlink({}, place_of(fmt::format("step-{}", step_ - 2))));
      collect();
      if (wait) must(upload(*volume_));
    }
  }

  int checked_latest() {
    const std::string text = exists("latest") ? load("latest") : "";
    const int step = text.empty() ? 0 : std::stoi(text);
    for (int kept = std::max(step - 1, 1); kept <= step; ++kept) {
      if (kept < step && !exists(fmt::format("step-{}", kept))) continue;
      EXPECT_TRUE(load(fmt::format("step-{}", kept)) == bytes_at(kept));
    }
    return step;
  }

  std::vector<std::string> names(const std::string& folder) { return must(bucket_.list(folder)); }

  void step_until_the_log_is_cut_past(const std::string& segment) {
    EXPECT_TRUE(eventually([&] {
      take_steps(1);
      return names("log/").front() > segment;
    }));
    volume_->drain();
  }

  MemoryBucket bucket_;
  int machines_ = 0;
  int step_ = 0;
};

}  // namespace ckptfs::test
