// The log, its snapshots and its fence.
#include <random>

#include "bucket_test.h"

namespace ckptfs::test {
namespace {

using LogTest = BucketTest;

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

TEST_F(LogTest, ATakeoverThatALateUploadHasReplacedIsPutBack) {
  config_.bucket.segments_per_snapshot = 1000;
  reopen();
  take_steps(1);
  volume_.reset();
  const MemoryBucket::Objects before = bucket_.objects();
  const std::string contested = fmt::format("log/{:016x}", names("log/").size() + 1);
  reopen();
  take_steps(1);
  volume_.reset();
  const std::string late = bucket_.objects().at(contested);

  bucket_.set_objects(before);
  step_ = 1;
  move_to_new_machine(Start::take_over);
  take_steps(1);
  must(bucket_.overwrite(contested, bytes_of(late)));
  take_steps(1);
  move_to_new_machine(Start::take_over);
  EXPECT_EQ(checked_latest(), 3);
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

TEST_F(LogTest, ACopyThatIsCutOffAnywhereIsNoStoreAndCanBeRunAgain) {
  take_steps(3);
  MemoryBucket target;
  std::vector<MemoryBucket::Objects> states;
  target.set_hook([&](const MemoryBucket::Objects& now) {
    if (states.empty() || states.back() != now) states.push_back(now);
    return Status();
  });
  Progress progress;
  const remote::Source source{volume_->records(), volume_->packs(), progress};
  const auto open = [&](Start start) {
    volume::Config config = config_;
    config.path = directory_ / fmt::format("machine-{}", ++machines_);
    config.keep_freed.reset();
    config.bucket.start = start;
    config.bucket.source = start == Start::create ? &source : nullptr;
    config.bucket.open_bucket = [&] { return std::make_unique<MemoryBucket>(target); };
    return volume::Volume::open(config);
  };
  must(open(Start::create));
  target.set_hook(nullptr);

  size_t cut_off = 0;
  for (const MemoryBucket::Objects& state : states) {
    target.set_objects(state);
    if (!state.contains("images/0000000000000001")) {
      if (!must(target.list("packs/")).empty()) {
        EXPECT_TRUE(fails_with(open(Start::take_over), Errc::invalid, "run it again"));
        ++cut_off;
      }
      must(open(Start::create));
    } else {
      EXPECT_TRUE(fails_with(open(Start::create), Errc::exists, "holds a store already"));
    }
    std::unique_ptr<volume::Volume> copy = must(open(Start::take_over));
    volume_.swap(copy);
    EXPECT_EQ(checked_latest(), step_);
    volume_.swap(copy);
  }
  EXPECT_GE(cut_off, 2U);
}

}  // namespace
}  // namespace ckptfs::test
