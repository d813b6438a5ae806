#include <map>
#include <random>
#include <thread>

#include "ckptfs/cluster/shared_engine.h"
#include "ckptfs/kv/commit_queue.h"
#include "ckptfs/kv/id_allocator.h"
#include "kv/fixture.h"
#include "support/memory_database.h"

namespace ckptfs::test {
namespace {

// What every engine must do.
class EngineTest : public RocksTest, public ::testing::WithParamInterface<std::string_view> {
 protected:
  static bool is(std::string_view kind) { return GetParam() == kind; }

  kv::Spool spool_{system_disk(), directory_ / "spool", health_};
  kv::CommitQueue queue_{*rocks_, spool_, health_};
  std::unique_ptr<kv::Database> database_ = empty_database()();
  std::unique_ptr<kv::Engine> shared_ = must(cluster::SharedEngine::join(*database_, {}));
  kv::Engine& durable_ = is("Shared") ? *shared_ : *rocks_;
  kv::Engine& engine_ = is("Queued") ? queue_ : durable_;
};

using Model = std::map<std::string, std::string>;

std::vector<kv::Row> scan(const Model& model, const kv::Range& range, size_t limit) {
  std::vector<kv::Row> entries;
  for (const auto& [key, value] : model) {
    if (key >= range.begin && key < range.end && entries.size() < limit) {
      entries.push_back({key, value});
    }
  }
  return entries;
}

TEST_P(EngineTest, AgreesWithAMap) {
  std::mt19937 random(1);
  const auto any_key = [&] { return std::string{'k', static_cast<char>(random() % 256)}; };
  const auto compare = [&](kv::Reader& reader, const Model& model) {
    const kv::Range range{any_key(), any_key()};
    const size_t limit = 1 + random() % 100;
    EXPECT_EQ(must(reader.scan(range, limit)), scan(model, range, limit));
    EXPECT_EQ(must(reader.get(range.begin)).has_value(), model.contains(range.begin));
  };
  Model model;
  for (int step = 0; step < 300; ++step) {
    const bool abort = step % 7 == 0;
    Model changed;
    const Status outcome = engine_.transact([&](kv::Transaction& transaction) -> Status {
      changed = model;
      for (int writes = 0; writes < 20; ++writes) {
        const std::string key = any_key();
        if (random() % 100 < (step / 30 % 2 == 0 ? 90U : 10U)) {
          transaction.put(key, changed[key] = std::to_string(step));
        } else {
          transaction.remove(key);
          changed.erase(key);
        }
      }
      compare(transaction, changed);
      return abort ? fail(Errc::cancelled, "abort") : Status();
    });
    ASSERT_EQ(outcome.has_value(), !abort);
    if (!abort) model = changed;
    compare(engine_, model);
    if (step % 25 == 0) must(engine_.sync());
  }
}

TEST_P(EngineTest, ConcurrentAllocatorsNeverShareAnId) {
  std::vector<std::vector<uint64_t>> taken(4);
  {
    std::vector<std::jthread> threads;
    threads.reserve(taken.size());
    for (auto& ids : taken) {
      threads.emplace_back([&] {
        kv::IdAllocator allocator(engine_, "test", 8);
        for (int i = 0; i < 50; ++i) ids.push_back(must(allocator.next()));
      });
    }
  }
  std::set<uint64_t> all;
  for (const auto& ids : taken) all.insert(ids.begin(), ids.end());
  EXPECT_EQ(all.size(), 200U);
  EXPECT_GT(must(kv::IdAllocator(durable_, "test", 8).next()), *all.rbegin());
}

TEST_P(EngineTest, NothingIsDurableBeforeItsToken) {
  const auto token = std::make_shared<GatedToken>();
  std::jthread writer([&] {
    must(put(engine_, "a", "1", token));
    must(engine_.sync());
  });
  token->gate.wait_until_reached();
  EXPECT_EQ(must(durable_.get("a")), std::nullopt);
  token->gate.open();
  writer.join();
  EXPECT_EQ(must(durable_.get("a")), "1");
}

INSTANTIATE_TEST_SUITE_P(Engines, EngineTest, ::testing::Values("Direct", "Queued", "Shared"),
                         [](const auto& run) { return std::string(run.param); });

}  // namespace
}  // namespace ckptfs::test
