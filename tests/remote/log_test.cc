// The log, its snapshots and its fence, with snapshots so frequent that all of it happens in a
// moment.
#include <random>

#include "support/data.h"
#include "support/files.h"
#include "support/memory_bucket.h"
#include "support/test_volume.h"

namespace ckptfs::test {
namespace {

using remote::Start;

class LogTest : public VolumeTest {
 protected:
  LogTest() {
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

TEST_F(LogTest, ACheckThatMissesAPackInTheBucketKeepsTheCachedCopy) {
  const std::string bytes = random_bytes(kMiB, 1);
  save("file", bytes);
  must(upload(*volume_));
  const MemoryBucket::Objects sound = bucket_.objects();
  for (const std::string& pack : names("packs/")) must(bucket_.remove("packs/" + pack));
  Progress progress;
  const store::ContentPtr content = must(store().content(stat("file").content));
  EXPECT_TRUE(fails_with(store().inspector()->verify(content, true, progress), Errc::corrupt));
  EXPECT_TRUE(load("file") == bytes);
  bucket_.set_objects(sound);
}

TEST_F(LogTest, MetadataSnapshotsBoundTheLog) {
  step_until_the_log_is_cut_past(fmt::format("{:016x}", 40));
  EXPECT_EQ(names("images/").size(), 2U);
  EXPECT_EQ(names("parts/").size(), 2U);
  EXPECT_GT(names("log/").front(), names("images/").front());
  move_to_new_machine(Start::take_over);
  EXPECT_EQ(checked_latest(), step_);
}

// To version 1, an object with any flag is a newer program's.
TEST_F(LogTest, VersionOneCanReadOnlyTheSegmentThatFencesIt) {
  const auto flags_of = [&](const std::string& name) {
    return bucket_.objects().at(name).at(std::string_view("ckptmeta").size());
  };
  step_until_the_log_is_cut_past(fmt::format("{:016x}", 8));
  volume_.reset();
  for (const std::string folder : {"log/", "images/", "parts/"}) {
    for (const std::string& name : names(folder)) EXPECT_EQ(flags_of(folder + name), 1) << name;
  }
  const uint64_t last = std::stoull(names("log/").back(), nullptr, 16);
  config_.bucket.segments_per_snapshot = 1000;
  move_to_new_machine(Start::take_over);
  must(upload(*volume_));
  EXPECT_EQ(flags_of(fmt::format("log/{:016x}", last + 1)), 0);
  EXPECT_EQ(flags_of(fmt::format("log/{:016x}", last + 2)), 1);
}

TEST_F(LogTest, ADamagedImageGivesWayToTheOneBefore) {
  step_until_the_log_is_cut_past(fmt::format("{:016x}", 8));
  volume_.reset();
  MemoryBucket::Objects objects = bucket_.objects();
  objects.at("parts/" + names("parts/").back())[50] ^= 1;
  bucket_.set_objects(objects);
  move_to_new_machine(Start::take_over);
  EXPECT_EQ(checked_latest(), step_);
}

TEST_F(LogTest, AWriterIsFencedEvenAfterItsNextNameIsFreeAgain) {
  take_steps(2);
  const std::unique_ptr<volume::Volume> old = move_to_new_machine(Start::take_over);
  save("kept", bytes_at(1));
  step_until_the_log_is_cut_past(names("log/").back());

  must(old->filesystem().unlink({}, {fs::kRoot, "step-1"}));
  must(old->filesystem().sync());
  Progress progress;
  (void)old->store().collect(false, progress);
  EXPECT_TRUE(fails_with(upload(*old), Errc::io, "fenced"));
  move_to_new_machine(Start::take_over);
  EXPECT_TRUE(load("kept") == bytes_at(1));
  EXPECT_EQ(checked_latest(), step_);
}

TEST_F(LogTest, ASegmentOfAnotherHistoryIsRefused) {
  config_.bucket.segments_per_snapshot = 1000;
  reopen();
  take_steps(1);
  volume_.reset();
  const MemoryBucket::Objects fork = bucket_.objects();
  const std::string next = fmt::format("log/{:016x}", names("log/").size() + 2);
  reopen();
  take_steps(3);
  volume_.reset();
  const std::string foreign = bucket_.objects().at(next);

  bucket_.set_objects(fork);
  step_ = 1;
  move_to_new_machine(Start::take_over);
  take_steps(3);
  volume_.reset();
  const MemoryBucket::Objects sound = bucket_.objects();
  MemoryBucket::Objects mixed = sound;
  mixed.at(next) = foreign;
  bucket_.set_objects(mixed);
  EXPECT_TRUE(fails_with(try_to_open(directory_ / "mixed"), Errc::io, "does not follow"));
  bucket_.set_objects(sound);
}

TEST_F(LogTest, OfTwoCopiesOfAFolderOnlyOneGoesOn) {
  take_steps(1);
  volume_.reset();
  const std::string copy = directory_ / "copy";
  std::filesystem::copy(path_, copy, std::filesystem::copy_options::recursive);
  config_.bucket.linger = std::chrono::hours(1);
  const auto twin = must(try_to_open(copy));
  auto file = must(twin->filesystem().create(kWriter, {fs::kRoot, "other"}, 0644)).handle;
  write(*file, 0, bytes_at(100));
  close(std::move(file));
  must(twin->filesystem().sync());
  EXPECT_TRUE(eventually([&] { return names("packs/").size() == 2; }));

  reopen();
  take_steps(2);
  EXPECT_TRUE(fails_with(upload(*twin), Errc::io, "fenced"));
  move_to_new_machine(Start::take_over);
  EXPECT_EQ(checked_latest(), step_);
}

// The bucket is copied after every change to it, under faults, and each copy is recovered.
TEST_F(LogTest, EveryStateOfTheBucketIsOneMomentOfTheStore) {
  take_steps(1);
  std::vector<MemoryBucket::Objects> states;
  std::minstd_rand dice(1);
  bucket_.set_hook([&](const MemoryBucket::Objects& now) -> Status {
    if (states.empty() || states.back() != now) states.push_back(now);
    return dice() % 12 == 0 ? fail(Errc::unavailable, "the line is down") : Status();
  });
  for (int round = 0; round < 8; ++round) {
    take_steps(1, /*wait=*/false);
    take_steps(1, /*wait=*/round % 2 == 0);
  }
  must(upload(*volume_));
  volume_.reset();
  bucket_.set_hook(nullptr);

  int latest = 0;
  for (const MemoryBucket::Objects& state : states) {
    volume_.reset();
    std::filesystem::remove_all(path_);
    bucket_.set_objects(state);
    move_to_new_machine(Start::look);
    EXPECT_GE(checked_latest(), latest);
    latest = checked_latest();
    must(tree().sync());
    const fs::Audit audit = must(fs::audit(volume_->records()));
    EXPECT_EQ(audit.problems, std::vector<std::string>());
    EXPECT_EQ(must(store().inspector()->audit(audit.content_references)), audit.problems);
  }
  EXPECT_EQ(latest, step_);
  EXPECT_FALSE(names("images/").empty());
}

}  // namespace
}  // namespace ckptfs::test
