// Commands that read versions while those are dropped and freed.

#include <future>
#include <utility>

#include "ckptfs/history/pins.h"
#include "ckptfs/history/request_context.h"
#include "ckptfs/history/tree.h"
#include "history/fixture.h"

namespace ckptfs::test {
namespace {

class ReadersTest : public HistoryTest {
 protected:
  static constexpr uint64_t kVersions = 3;

  // Each version has a directory of its own, with two files of 1 MiB. Nothing stays live.
  ReadersTest() {
    for (uint64_t i = 1; i <= kVersions; ++i) {
      mkdir("d");
      save("d/a", random_bytes(kMiB, 2 * i));
      save("d/b", random_bytes(kMiB, 2 * i + 1));
      pass();
      for (const char* path : {"d/a", "d/b"}) must(files().unlink({}, place_of(path)));
      must(files().remove_directory(place_of("d")));
    }
    pass();
  }

  void drop_all_versions() {
    must(history::prune(about(""), true, [](const auto&) {}));
    must(history().free_garbage(progress_));
    collect();
  }

  size_t tree_nodes() { return must(volume_->records().scan(all_of(kv::Table::tree), 99)).size(); }
};

TEST_F(ReadersTest, CheckHoldsUpNoFreeingAndReportsNoFreedFile) {
  size_t checked = 0;
  must(history::check_recorded_files(volume_->records(), store(), fs::kRoot,
                                     [&](const std::string&, const auto& content) {
                                       EXPECT_TRUE(content);
                                       if (++checked == 1) drop_all_versions();
                                       EXPECT_EQ(tree_nodes(), 0U);
                                       return Result<bool>(true);
                                     }));
  EXPECT_EQ(checked, 1U);
}

TEST_F(ReadersTest, DuDoesNotMakeAWriteRunOutOfSpace) {
  bool written = false;
  Progress progress([&] {
    if (std::exchange(written, true)) return false;
    // A shared store measures its bucket only now and then, so its limit is not exact.
    if (!volume_->folder().is_shared()) limit_space(64 * kMiB + 8 * kMiB);
    for (uint64_t i = 0; i < 4; ++i) save(std::to_string(i), random_bytes(2 * kMiB, 90 + i));
    EXPECT_EQ(exists(".ckptfs/versions/1"), volume_->folder().is_shared());
    drop_all_versions();
    EXPECT_EQ(tree_nodes(), 1U);  // The root's head.
    return false;
  });
  const history::Request request{history(), {}, fs::kRoot, "", progress};
  must(
      history::measure_holdings(history::RequestContext(request), fs::kRoot, *store().inspector()));
  EXPECT_TRUE(written);
}

TEST_F(ReadersTest, DiffKeepsTheTwoVersionsThatItComparesAndNoOther) {
  Names changed;
  must(history::diff(about(""), "1", "2", [&](const history::Difference& difference) {
    if (changed.empty()) drop_all_versions();
    EXPECT_EQ(tree_nodes(), 4U);
    changed.push_back(difference.path);
  }));
  EXPECT_EQ(changed, (Names{"d/a", "d/b"}));
  must(history().free_garbage(progress_));
  EXPECT_EQ(tree_nodes(), 0U);
}

TEST_F(ReadersTest, AWriteThatLacksSpaceWaitsForAPinBeforeItDropsMore) {
  auto first = must(history::find_record(volume_->records(), kv::Table::version, fs::kRoot, 1));
  history::TreePin pin = must(history().pins().pin(first.value()));
  while (versions("").front() == "1") ASSERT_TRUE(history().make_room(1));
  const Names left = versions("");
  auto releasing = std::async(std::launch::async, [&] { return history().make_room(1); });
  releasing.wait_for(std::chrono::milliseconds(300));  // Time to drop more, if it would.
  pin.reset();
  EXPECT_TRUE(releasing.get());
  EXPECT_EQ(versions(""), left);
}

// Passes pins between the TreePins of several mounts.
class PinExchange final : public kv::Coordinator {
 public:
  Registration register_pins(const PinSource& source) override {
    sources_.push_back(source);
    return nullptr;
  }
  Result<kv::PinSet> gather_pins(const Cancellation& /*cancellation*/) override {
    kv::PinSet pins;
    for (const PinSource& source : sources_) source(pins);
    if (after_gathering) std::exchange(after_gathering, nullptr)();
    return pins;
  }

  std::function<void()> after_gathering;

 private:
  std::vector<PinSource> sources_;
};

class SharedPinsTest : public ReadersTest {
 protected:
  // Leaves the trees to the versions alone.
  SharedPinsTest() {
    for (const kv::Table table : history::kRemovalTables) {
      for (const auto& removal : must(history::list_records(volume_->records(), table, fs::kRoot)))
        drop(removal);
    }
    must(leader_.free_unused({}));
  }

  history::VersionRecord version(uint64_t number) {
    return must(history::find_record(volume_->records(), kv::Table::version, fs::kRoot, number))
        .value();
  }
  void drop(const history::VersionRecord& record) {
    must(volume_->records().transact(
        [&](kv::Transaction& transaction) { return history::drop_record(transaction, record); }));
  }

  PinExchange exchange_;
  history::TreePins leader_{volume_->records(), exchange_};
  history::TreePins other_{volume_->records(), exchange_};
};

TEST_F(SharedPinsTest, AnotherMountsPinKeepsOnlyItsOwnTree) {
  history::VersionRecord first = version(1);
  history::TreePin pin = must(other_.pin(first));
  for (uint64_t i = 1; i <= kVersions; ++i) drop(version(i));
  EXPECT_FALSE(must(other_.pin(first)));
  EXPECT_TRUE(must(leader_.free_unused({})).left_some);
  EXPECT_EQ(tree_nodes(), 2U);
  pin.reset();
  EXPECT_FALSE(must(leader_.free_unused({})).left_some);
  EXPECT_EQ(tree_nodes(), 0U);
}

TEST_F(SharedPinsTest, APinThatComesAfterTheGatheringHoldsToo) {
  history::VersionRecord second = version(2);
  drop(version(1));
  history::TreePin pin;
  exchange_.after_gathering = [&] {
    pin = must(other_.pin(second));
    drop(second);
  };
  EXPECT_TRUE(must(leader_.free_unused({})).any);
  EXPECT_TRUE(must(history::entry_at(volume_->records(), second.root, "d/a")));
}

TEST_F(SharedPinsTest, AnOlderBuildsPinOnTheNullTreeHoldsUpAllFreeing) {
  const auto older =
      exchange_.register_pins([](kv::PinSet& pins) { pins.add(kv::Table::tree, TreeId()); });
  drop(version(1));
  EXPECT_TRUE(must(leader_.free_unused({})).all_pinned);
  EXPECT_EQ(tree_nodes(), 2 * kVersions);
}

}  // namespace
}  // namespace ckptfs::test
