#include <random>

#include "bucket_test.h"
#include "remote/follower/followed_records.h"
#include "remote/follower/writer_watch.h"

namespace ckptfs::test {
namespace {

// Its follower reads the log only when it is told to, or misses a pack.
class FollowerTest : public BucketTest {
 protected:
  void TearDown() override {
    follower_.reset();
    BucketTest::TearDown();
  }

  void follow(Start start = Start::follow) {
    volume::Config config = config_;
    config.path = directory_ / "follower";
    config.keep_freed.reset();
    config.bucket.start = start;
    config.bucket.poll_interval = std::chrono::hours(1);
    follower_.reset();
    follower_ = must(volume::Volume::open(config));
  }

  void keep_freed_packs() {
    config_.keep_freed = std::chrono::hours(1);
    reopen();
  }

  Status catch_up() { return upload(*follower_); }

  template <class Action>
  auto on_the_follower(const Action& action) {
    volume_.swap(follower_);
    auto result = action();
    volume_.swap(follower_);
    return result;
  }

  int followed_latest() {
    return on_the_follower([this] { return checked_latest(); });
  }

  std::unique_ptr<fs::Handle> open_there(const std::string& name) {
    fs::Filesystem& there = follower_->filesystem();
    return must(there.open({}, must(there.lookup({fs::kRoot, name})).id, {})).handle;
  }

  std::unique_ptr<volume::Volume> follower_;
};

TEST_F(FollowerTest, ItChangesNothingInTheBucket) {
  take_steps(3);
  volume_->drain();
  const MemoryBucket::Objects before = bucket_.objects();
  bucket_.set_hook([&](const MemoryBucket::Objects& now) {
    EXPECT_TRUE(now == before);
    return Status();
  });
  follow();
  EXPECT_EQ(followed_latest(), 3);
  must(catch_up());
  must(volume::Volume::close(std::move(follower_)));
  bucket_.set_hook(nullptr);
}

TEST_F(FollowerTest, ThroughFaultsAndTrimmingItShowsWholeMomentsInOrder) {
  keep_freed_packs();
  follow();
  std::minstd_rand dice(1);
  bucket_.set_hook([random = dice](const MemoryBucket::Objects&) mutable {
    return random() % 40 == 0 ? fail(Errc::unavailable, "the line is down") : Status();
  });
  int seen = 0;
  for (int round = 0; round < 12; ++round) {
    take_steps(static_cast<int>(1 + dice() % 5), /*wait=*/round % 3 != 0);
    (void)catch_up();
    EXPECT_GE(followed_latest(), seen);
    seen = followed_latest();
  }
  bucket_.set_hook(nullptr);
  must(upload(*volume_));
  must(catch_up());
  EXPECT_EQ(followed_latest(), step_);
}

TEST_F(FollowerTest, AFileStaysOpenWhileTheLogIsTrimmedPastItsFollower) {
  keep_freed_packs();
  take_steps(1);
  follow();
  const auto file = open_there("step-1");
  const InodeId id = id_of("step-1");
  step_until_the_log_is_cut_past(fmt::format("{:016x}", 20));
  must(catch_up());
  EXPECT_EQ(followed_latest(), step_);
  EXPECT_FALSE(follower_->filesystem().lookup({fs::kRoot, "step-1"}));
  EXPECT_EQ(must(follower_->filesystem().attributes(id)).links, 0U);
  EXPECT_TRUE(read_all(file->bytes()) == bytes_at(1));
}

TEST_F(FollowerTest, AfterAMissedPackItFindsWhereTheChunkWent) {
  for (const Start start : {Start::follow, Start::look}) {
    std::string kept;
    // The two must share a pack, which a commit between them would prevent.
    ASSERT_TRUE(eventually([&] {
      const std::vector<std::string> before = names("packs/");
      kept = random_bytes(100 * kKiB, ++step_);
      save("kept", kept);
      save("filler", random_bytes(2 * kMiB, ++step_));
      must(upload(*volume_));
      const auto is_new = [&](auto& name) { return before.empty() || name > before.back(); };
      return std::ranges::count_if(names("packs/"), is_new) == 1;
    }));
    follow(start);
    const auto file = open_there("kept");
    const std::vector<std::string> old_packs = names("packs/");
    must(tree().unlink({}, place_of("filler")));
    collect();
    must(upload(*volume_));
    ASSERT_TRUE(eventually([&] { return names("packs/").front() > old_packs.back(); }));
    EXPECT_TRUE(read_all(file->bytes()) == kept);
    EXPECT_EQ(follower_->filesystem().lookup({fs::kRoot, "filler"}).has_value(),
              start == Start::look);
    EXPECT_EQ(follower_->status().errors, std::vector<std::string>());
  }
}

TEST_F(FollowerTest, AFileThatTheWriterHasDeletedForGoodIsNotCalledDamaged) {
  save("file", bytes_at(1));
  must(upload(*volume_));
  follow();
  const auto file = open_there("file");
  must(tree().unlink({}, place_of("file")));
  collect();
  must(upload(*volume_));
  ASSERT_TRUE(eventually([&] { return names("packs/").empty(); }));
  EXPECT_TRUE(fails_with(file->bytes().read(0, kKiB), Errc::unavailable, "--keep-freed"));
  EXPECT_EQ(follower_->status().errors, std::vector<std::string>());
}

TEST_F(FollowerTest, ItStopsAtASegmentOfAnotherHistory) {
  config_.bucket.segments_per_snapshot = 1000;
  reopen();
  take_steps(1);
  volume_.reset();
  const MemoryBucket::Objects fork = bucket_.objects();
  reopen();
  take_steps(1);
  follow();
  volume_.reset();
  bucket_.set_objects(fork);
  step_ = 1;
  move_to_new_machine(Start::take_over);
  take_steps(8);
  EXPECT_TRUE(fails_with(catch_up(), Errc::corrupt, "mount it again"));
  EXPECT_EQ(on_the_follower([this] { return load("latest"); }), "2");
}

TEST_F(FollowerTest, RemovedRecordsLastOneGenerationAndLessThanThree) {
  constexpr uint64_t kPerGeneration = 10;
  Health health;
  must(disk_.make_directory(directory_ / "db"));
  DiskSpace space(disk_, directory_ / ".");
  const auto below =
      must(kv::open_rocks_engine({disk_, space, directory_ / "db"}, kv::Opening::create, health));
  const std::string value(1000, 'x');
  remote::FollowedRecords records(*below, nullptr, kPerGeneration * value.size());
  const auto key = [](uint64_t id) { return key_of(kv::Table::content, ContentId{id}); };
  for (uint64_t id = 1; id <= 5 * kPerGeneration; ++id) {
    must(records.stage({.writes = {{key(id), value}, {key(id), std::nullopt}}}));
    must(records.publish({}));
    for (uint64_t age = 0; age < id; ++age) {
      const bool is_kept = must(records.get(key(id - age))).has_value();
      EXPECT_TRUE(is_kept ? age < 2 * kPerGeneration : age >= kPerGeneration) << id << " " << age;
    }
  }
  EXPECT_TRUE(must(records.scan(all_of(kv::Table::content), 1)).empty());
}

TEST(WriterWatch, AgesAreByTheWritersClockAndStopWhereItsUploadsDo) {
  const Timestamp written{wall_time().seconds - 7200};
  remote::WriterWatch watch;
  EXPECT_EQ(watch.seconds_since(written), 0);
  watch.note_heartbeat(remote::Beat{.time = {written.seconds + 50}});
  EXPECT_FALSE(watch.lives());
  watch.note_heartbeat(
      remote::Beat{.time = {written.seconds + 52}, .shipped_until = {written.seconds + 1}});
  EXPECT_TRUE(watch.lives());
  EXPECT_EQ(watch.seconds_since(written), 1);
  watch.note_heartbeat(std::nullopt);
  EXPECT_FALSE(watch.lives());
  EXPECT_GE(watch.seconds_since(written), 7200);
}

}  // namespace
}  // namespace ckptfs::test
