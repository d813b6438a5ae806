// CKPTFS_SEED gives the first seed, and CKPTFS_CRASH_POINTS how many to go on for. The operations
// follow from the seed; which of them the store's threads have made durable does not.

#include <algorithm>
#include <filesystem>

#include "support/settings.h"
#include "workload.h"

namespace ckptfs::test {
namespace {

constexpr int kLives = 3;
constexpr int kStepsPerLife = 50;

struct Crash {
  Remains remains;
  std::vector<std::shared_ptr<const Picture>> allowed;
  End how = End::power_cut;
};

End some_end(std::mt19937_64& random) { return random() % 3 == 0 ? End::kill : End::power_cut; }

struct Counts {
  uint64_t crashes = 0;
  uint64_t kills = 0;
  uint64_t in_recovery = 0;
  uint64_t with_deltas = 0;
  uint64_t with_trash = 0;
  uint64_t rebuilt = 0;
  uint64_t undeleted = 0;
  uint64_t purged = 0;
  uint64_t evicted = 0;
  std::map<Machine::Call, uint64_t> faults;
};

class CrashTest : public ::testing::Test {
 protected:
  // Works until its steps are done or a fault stops the store. The last crash is at its end.
  std::vector<Crash> live(const Remains& start, uint64_t seed) {
    std::vector<Crash> crashes;
    Timeline timeline;
    std::mt19937_64 random(~seed);
    const uint64_t fault_odds = seed % 2 == 0 ? 40 : UINT64_MAX;
    std::atomic<bool> begun = false;
    std::atomic<bool> broken = false;
    Machine machine(start, seed, [&](Machine::Call call, const auto& cut) -> Status {
      if (!begun) return {};
      const End how = some_end(random);
      if (random() % 8 == 0) crashes.push_back({cut(how), timeline.allowed(how), how});
      if (random() % fault_odds != 1) return {};
      ++counts_.faults[call];
      if (call != Machine::Call::remove && random() % 2 == 0)
        return fail(Errc::no_space, "injected");
      broken = true;
      return fail(Errc::io, "injected");
    });
    try {
      Mounted store(machine, folder_);
      Workload workload(store, timeline, seed);
      begun = true;
      for (int step = 0; step < kStepsPerLife && !HasFailure(); ++step) {
        workload.step();
        timeline.keep();
      }
      EXPECT_EQ(store.read_everything().picture(), workload.model().picture());
      counts_.undeleted += workload.undeleted;
      counts_.purged += workload.purged;
      counts_.evicted += store.history().evictions();
    } catch (const std::runtime_error& error) {
      EXPECT_TRUE(broken) << error.what();
    }
    if (!broken) timeline.acknowledge();
    const End how = seed % 4 < 2 ? End::kill : End::power_cut;
    crashes.push_back({machine.end(how), timeline.allowed(how), how});
    return crashes;
  }

  // Returns crashes in the middle of the recovery, which must not change its outcome.
  std::vector<Crash> recover(const Crash& crash, uint64_t seed) {
    std::vector<Remains> meanwhile;
    std::mt19937_64 random(seed);
    std::atomic<bool> recovering = true;
    Machine machine(crash.remains, seed, [&](Machine::Call, const auto& cut) {
      if (recovering && random() % 64 == 0) meanwhile.push_back(cut(some_end(random)));
      return Status();
    });
    Mounted store(machine, folder_);
    const Model model = store.read_everything();
    const auto is_aside = [](const std::string& name) {
      return name.find(".damaged") != std::string::npos;
    };
    counts_.rebuilt += std::ranges::any_of(machine.end(End::kill).files, is_aside,
                                           [](const auto& file) { return file.first; })
                           ? 1
                           : 0;
    counts_.with_trash += model.trash.empty() ? 0 : 1;
    const auto found = std::make_shared<const Picture>(model.picture());
    EXPECT_TRUE(std::ranges::any_of(crash.allowed,
                                    [&](auto& picture) { return permits(*picture, *found); }))
        << (crash.how == End::kill ? "after a kill, " : "") << "the tree is\n"
        << describe(*found) << "and was last\n"
        << describe(*crash.allowed.back());
    EXPECT_EQ(store.problems(), std::vector<std::string>());
    counts_.with_deltas += store.bytes_saved_by_deltas() > 0 ? 1 : 0;
    store.let_time_pass(10);
    must(store.collect());
    recovering = false;
    EXPECT_EQ(store.delete_everything(), std::vector<std::string>());
    ++counts_.crashes;
    counts_.kills += crash.how == End::kill ? 1 : 0;

    std::vector<Crash> crashes;
    crashes.reserve(meanwhile.size());
    for (Remains& remains : meanwhile) crashes.push_back({std::move(remains), {found}});
    return crashes;
  }

  void run_seed(uint64_t seed) {
    std::mt19937_64 random(seed);
    Remains start;
    std::filesystem::remove_all(folder_);
    for (int life = 0; life < kLives && !HasFailure(); ++life) {
      const std::vector<Crash> crashes = live(start, random());
      for (const Crash& crash : crashes) {
        for (const Crash& again : recover(crash, random())) {
          recover(again, random());
          ++counts_.in_recovery;
        }
        if (HasFailure()) return;
      }
      start = crashes[crashes.size() - 1 - random() % std::min<size_t>(crashes.size(), 4)].remains;
    }
  }

  TempDirectory directory_;
  const std::string folder_ = directory_ / "store";
  Counts counts_;
};

TEST_F(CrashTest, TheTreeComesBackAsItWasAtOneMomentThatIncludesAllThatWasSynced) {
  const uint64_t wanted = setting("CKPTFS_CRASH_POINTS", 600);
  // What a seed meets depends on the threads' timing, so go on until each case has come.
  const auto has_met_all = [&] {
    return std::min({counts_.undeleted, counts_.purged, counts_.evicted, counts_.kills,
                     counts_.with_trash, counts_.in_recovery, counts_.with_deltas}) > 0;
  };
  const uint64_t most = wanted + 10000;
  for (uint64_t seed = setting("CKPTFS_SEED", 0);
       counts_.crashes < (has_met_all() ? wanted : most) && !HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("CKPTFS_SEED={}", seed));
    EXPECT_NO_THROW(run_seed(seed));
  }
  uint64_t faults = 0;
  for (const auto& [call, count] : counts_.faults) faults += count;
  fmt::print(
      "{} crash points, {} of them in a recovery and {} with deltas; {} faults, at {} kinds of "
      "call\n",
      counts_.crashes, counts_.in_recovery, counts_.with_deltas, faults, counts_.faults.size());
  fmt::print(
      "{} kills; {} with a rebuilt database; {} with trash; {} undeletes, {} purges and {} "
      "evictions\n",
      counts_.kills, counts_.rebuilt, counts_.with_trash, counts_.undeleted, counts_.purged,
      counts_.evicted);
  EXPECT_TRUE(has_met_all());
}

}  // namespace
}  // namespace ckptfs::test
