#include <algorithm>
#include <numeric>
#include <random>
#include <thread>

#include "ckptfs/base/hash.h"
#include "support/data.h"
#include "support/files.h"
#include "support/gate.h"
#include "support/test_volume.h"

namespace ckptfs::test {
namespace {

class DeltaTest : public VolumeTest {
 protected:
  // Files "0", "1" and so on, each a step of training after the one before.
  void save_steps(size_t count, size_t values = 50000) {
    std::string weights = random_weights(values, 1);
    for (size_t step = 0; step < count; ++step) {
      weights = trained(weights, step + 2);
      saves_.push_back(safetensors_file({weights}, std::string(step, 's')));
      save(std::to_string(step), saves_.back());
    }
  }

  void save_chain(size_t count, size_t values = 50000) {
    save_steps(count, values);
    for (size_t step = 1; step < count; ++step) reduce(step - 1, step);
    collect();
  }

  store::ContentPtr content(size_t step) {
    const fs::Inode inode = must(fs::load_inode(volume_->records(), id_of(std::to_string(step))));
    return must(store().content(inode.content));
  }

  Result<uint64_t> try_reduce(size_t older, size_t newer, store::Pace pace = store::Pace::at_once) {
    must(tree().sync());
    return store().encode_deltas({{{content(older)}}, {content(newer)}}, pace, progress_);
  }
  uint64_t reduce(size_t older, size_t newer) { return must(try_reduce(older, newer)); }

  store::Usage usage(size_t step) { return must(store().inspector()->measure(content(step))); }
  bool is_delta(size_t step) { return usage(step).stored_bytes < usage(step).compressed_bytes; }

  Status verify(size_t step, bool read_data) {
    return store().inspector()->verify(content(step), read_data, progress_);
  }

  void expect_all_exact() {
    reopen();
    for (size_t step = 0; step < saves_.size(); ++step) {
      if (!exists(std::to_string(step))) continue;
      EXPECT_TRUE(load(std::to_string(step)) == saves_[step]) << "step " << step;
    }
  }

  void expect_no_waste() {
    uint64_t stored = 0;
    for (size_t step = 0; step < saves_.size(); ++step) {
      if (exists(std::to_string(step))) stored += usage(step).stored_bytes;
    }
    Progress progress;
    must(store().remove_retired(progress));
    // Each pack has padding, and 12 KiB of parity at least.
    EXPECT_LE(pack_bytes(), stored * 103 / 100 + 20 * kKiB * pack_paths().size());
  }

  std::vector<std::string> saves_;
  std::atomic<bool> cancelled_ = false;
  Progress progress_{[this] { return cancelled_.load(); }};
};

TEST_F(DeltaTest, TheOlderSaveShrinksAndTheNewerStaysWhole) {
  save_steps(2, 700000);
  collect();
  const uint64_t before = pack_bytes();
  const uint64_t saved = reduce(0, 1);
  collect();
  EXPECT_GT(saved, saves_[0].size() / 5);
  EXPECT_EQ(usage(0).compressed_bytes - usage(0).stored_bytes, saved);
  EXPECT_LT(pack_bytes(), before - saved * 9 / 10);
  EXPECT_FALSE(is_delta(1));
  EXPECT_EQ(reduce(0, 1), 0);
  expect_all_exact();
}

TEST_F(DeltaTest, EachChunkIsChosenAloneAndSmallTensorsAreGrouped) {
  std::vector<std::string> tensors = {random_weights(100000, 1)};
  for (uint64_t seed = 2; seed < 300; ++seed) tensors.push_back(random_weights(1000, seed));
  saves_.push_back(safetensors_file(tensors));
  for (std::string& tensor : tensors) tensor = trained(tensor, fast_hash(bytes_of(tensor)));
  tensors[0] = random_weights(100000, 1000);
  saves_.push_back(safetensors_file(tensors, "a longer header"));
  save("0", saves_[0]);
  save("1", saves_[1]);
  must(tree().sync());
  const uint64_t ingested = store().activity().ingested_bytes;
  EXPECT_NEAR(static_cast<double>(reduce(0, 1)), 298 * 4000 * 0.23, 298 * 4000 * 0.04);
  EXPECT_EQ(store().activity().ingested_bytes, ingested);  // The cuts lined up as they were.
  expect_all_exact();
}

TEST_F(DeltaTest, UnrelatedFilesAreLeftAloneAndTheRightCandidateWins) {
  save_steps(2);
  saves_.push_back(safetensors_file({random_weights(50000, 99)}));
  save("2", saves_[2]);
  EXPECT_EQ(reduce(2, 1), 0);
  const store::DeltaJob saves{{{content(2)}, {content(0)}}, {content(1)}};
  EXPECT_GT(must(store().encode_deltas(saves, store::Pace::at_once, progress_)), 0);
  EXPECT_TRUE(is_delta(0));
  EXPECT_FALSE(is_delta(2));
}

TEST_F(DeltaTest, ChainsAreEightDeepWhicheverEndTheyGrowFrom) {
  save_chain(11, 20000);
  for (size_t step = 0; step < 11; ++step) EXPECT_EQ(is_delta(step), step != 8 && step != 10);
  saves_.push_back(safetensors_file({trained(saves_[0].substr(saves_[0].size() - 80000), 77)}));
  save("11", saves_[11]);
  EXPECT_EQ(reduce(11, 0), 0);
  EXPECT_GT(reduce(11, 1), 0);
  expect_all_exact();
}

TEST_F(DeltaTest, ChainsNeverLoop) {
  save_chain(3);
  EXPECT_EQ(reduce(2, 0), 0);
  EXPECT_EQ(reduce(2, 1), 0);
  expect_all_exact();
}

TEST_F(DeltaTest, DeletingInAnyOrderLeavesTheOthersAndFreesTheSpace) {
  for (uint64_t seed = 0; seed < 4; ++seed) {
    saves_.clear();
    save_chain(6);
    std::vector<size_t> left(6);
    std::iota(left.begin(), left.end(), 0);
    if (seed > 0) std::shuffle(left.begin(), left.end(), std::mt19937(seed));
    while (!left.empty()) {
      for (uint64_t at_once = 0; at_once <= seed / 2; ++at_once, left.pop_back()) {
        must(tree().unlink({}, place_of(std::to_string(left.back()))));
      }
      collect();
      expect_no_waste();
      expect_all_exact();
      for (size_t step : left) EXPECT_EQ(is_delta(step), step != std::ranges::max(left));
    }
    EXPECT_EQ(pack_bytes(), 0);
  }
}

TEST_F(DeltaTest, SavingOldBytesAgainStoresThemWhole) {
  save_chain(3);
  save("again", saves_[1]);
  collect();
  EXPECT_FALSE(is_delta(1));
  EXPECT_TRUE(is_delta(0));
  expect_no_waste();
  expect_all_exact();
}

TEST_F(DeltaTest, DamageToABaseIsReportedThroughTheChainAndMendedBySavingIt) {
  save_chain(3);
  reopen();
  // The planes of the lowest bytes are stored as they are.
  std::string low_bytes;
  for (size_t i = 16; i > 0; --i) low_bytes += saves_[2][saves_[2].size() - 4 * i];
  for (const std::string& pack : pack_paths()) {
    if (const size_t at = read_file(pack).find(low_bytes); at != std::string::npos) spoil(pack, at);
  }
  EXPECT_TRUE(fails_with(verify(0, true), Errc::corrupt, "is damaged"));
  EXPECT_TRUE(fails_with(verify(1, false), Errc::corrupt, "is damaged"));
  must(tree().unlink({}, place_of("2")));
  collect();
  save("2", saves_[2]);
  expect_all_exact();
  EXPECT_TRUE(verify(0, true));
}

TEST_F(DeltaTest, FilesOfUnknownLayoutAreCutAnewSoThatTheyLineUp) {
  const std::string weights = random_weights(1500000, 1);
  saves_ = {"abc" + weights, "abc" + trained(weights, 2)};
  save("0", saves_[0]);
  save("1", saves_[1]);
  collect();
  {
    const auto opened_before = must(tree().open(kWriter, id_of("0"), {})).handle;
    EXPECT_GT(reduce(0, 1), weights.size() / 5);
    collect();
    EXPECT_TRUE(read_all(opened_before->bytes()) == saves_[0]);
  }
  collect();
  expect_no_waste();
  expect_all_exact();
}

TEST_F(DeltaTest, AFileThatHasACopyKeepsItsCuts) {
  const std::string weights = random_weights(1500000, 1);
  saves_ = {weights, trained(weights, 2)};
  for (const std::string name : {"0", "1", "0 again", "1 again"}) save(name, saves_[name[0] - '0']);
  collect();
  const uint64_t before = pack_bytes();
  reduce(0, 1);
  collect();
  EXPECT_LE(pack_bytes(), before);
}

TEST_F(DeltaTest, FreeingABaseNeverTakesSpaceThatWritesWerePromised) {
  save_chain(2, 700000);
  must(tree().unlink({}, place_of("1")));
  limit_space(30 * kMiB);
  collect();
  EXPECT_TRUE(is_delta(0));
  limit_space(40 * kMiB);
  collect();
  EXPECT_FALSE(is_delta(0));
}

TEST_F(DeltaTest, ACrashBeforeTheNewFormsAreDurableLosesNothing) {
  save_steps(2);
  collect();
  Gate gate;
  disk_.set_hook([&](FaultyDisk::Call call, const std::string& path) {
    if (call == FaultyDisk::Call::sync && path.starts_with(directory_ / "store/packs")) gate.pass();
    return Status();
  });
  std::thread delta_encoder([this] { reduce(0, 1); });
  gate.wait_until_reached();
  crash();
  gate.open();
  delta_encoder.join();
  disk_.set_hook(nullptr);
  EXPECT_FALSE(is_delta(0));
  EXPECT_GT(reduce(0, 1), 0);
  collect();
  expect_no_waste();
  expect_all_exact();
}

TEST_F(DeltaTest, AFullDiskOrACancellationPutsDeltasOff) {
  save_steps(2);
  collect();
  limit_space(100 * kMiB);
  EXPECT_TRUE(fails_with(try_reduce(0, 1), Errc::no_space));
  limit_space(kGiB);
  cancelled_ = true;
  EXPECT_TRUE(fails_with(try_reduce(0, 1), Errc::cancelled));
  cancelled_ = false;
  EXPECT_GT(reduce(0, 1), 0);
}

TEST_F(DeltaTest, AJobWhoseChunksWereOutOfReachFailsAndCanBeRunAgain) {
  save_steps(2);
  reopen();
  // The trial then finds its samples decoded, and only the deltas themselves read packs.
  for (const char* name : {"0", "1"}) load(name);
  disk_.set_hook([](FaultyDisk::Call call, const std::string& path) -> Status {
    if (call != FaultyDisk::Call::read || !path.ends_with(".pack")) return {};
    return fail(Errc::unavailable, "away");
  });
  EXPECT_TRUE(fails_with(try_reduce(0, 1), Errc::unavailable, "some chunks"));
  disk_.set_hook(nullptr);
  EXPECT_GT(reduce(0, 1), 0);
  EXPECT_TRUE(is_delta(0));
}

TEST_F(DeltaTest, DeltasThatHadToWaitStopToGiveSpaceBack) {
  config_.store.delta_batch_wait = std::chrono::milliseconds(1);
  reopen();
  save("deleted", random_bytes(8 * kMiB, 1));
  must(tree().sync());
  save_steps(3, 700000);
  must(tree().unlink({}, place_of("deleted")));
  reduce(0, 1);
  const uint64_t before = pack_bytes();
  EXPECT_TRUE(load("2") == saves_[2]);  // Traffic to yield to.
  EXPECT_GT(must(try_reduce(1, 2, store::Pace::yielding)), saves_[1].size() / 5);
  EXPECT_LT(pack_bytes(), before - 4 * kMiB);
  expect_all_exact();
}

TEST_F(DeltaTest, ReadersGetTheRightBytesWhileChainsAreRewritten) {
  config_.store.cache_size = 1;
  reopen();
  save_steps(9, 20000);
  std::atomic<bool> done = false;
  std::thread reader([&] {
    while (!done) EXPECT_TRUE(load("0") == saves_[0]);
  });
  for (int round = 0; round < 3; ++round) {
    for (size_t step = 1; step < 9; ++step) save(std::to_string(step), saves_[step]);
    for (size_t step = 1; step < 9; ++step) reduce(step - 1, step);
    for (size_t step : {4, 1, 8, 2, 7, 3, 6, 5}) {
      must(tree().unlink({}, place_of(std::to_string(step))));
      collect();
    }
  }
  done = true;
  reader.join();
  EXPECT_FALSE(is_delta(0));
}

TEST_F(DeltaTest, AnyBytesWrittenInAnyOrderComeBackExactly) {
  for (uint64_t seed = 0; seed < 12; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random(seed);
    // Random bits include NaNs, infinities and denormals.
    std::vector tensors = {random_weights(random() % 400000, seed),
                           random_bytes(4 * (random() % 20000), seed), std::string(40000, '\0')};
    saves_.clear();
    for (size_t step = 0; step < 3; ++step) {
      for (std::string& tensor : tensors) tensor = trained(tensor, random());
      std::string bytes = safetensors_file(tensors, std::string(random() % 9, 'n'));
      if (seed % 3 == 0) bytes[9] = '?';  // No parser knows it.
      const size_t piece = 1000 + random() % 300000;
      std::vector<size_t> order(bytes.size() / piece + 1);
      std::iota(order.begin(), order.end(), 0);
      if (seed % 2 == 0) std::shuffle(order.begin(), order.end(), random);
      auto handle = start_writing(std::to_string(step));
      for (size_t i : order) {
        write(*handle, i * piece, bytes.substr(i * piece, piece));
        if (random() % 16 == 0) must(handle->sync());
      }
      close(std::move(handle));
      saves_.push_back(bytes);
      if (step > 0) reduce(step - 1, step);
    }
    collect();
    expect_all_exact();
  }
}

}  // namespace
}  // namespace ckptfs::test
