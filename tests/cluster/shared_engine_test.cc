#include "ckptfs/cluster/shared_engine.h"

#include <thread>

#include "ckptfs/kv/id_allocator.h"
#include "ckptfs/kv/postgres.h"
#include "cluster/engine/marks.h"
#include "kv/fixture.h"
#include "support/files.h"
#include "support/memory_database.h"

namespace ckptfs::test {
namespace {

using namespace std::chrono_literals;

struct Peer {
  explicit Peer(std::unique_ptr<kv::Database> way, std::chrono::milliseconds lease = 60s)
      : database(std::move(way)),
        engine(must(cluster::SharedEngine::join(*database, {.may_lead = true, .lease = lease}))) {}

  cluster::SharedEngine* operator->() const { return engine.get(); }

  std::unique_ptr<kv::Database> database;
  std::unique_ptr<cluster::SharedEngine> engine;
};

// Each of four threads, two to a mount, runs the body 25 times.
void race(const OpenDatabase& open, const std::function<Status(kv::Transaction&, int)>& body) {
  const std::array<Peer, 2> peers = {Peer(open()), Peer(open())};
  std::array<std::jthread, 4> threads;
  for (int thread = 0; thread < 4; ++thread) {
    threads.at(thread) = std::jthread([&, thread] {
      for (int i = 0; i < 25; ++i) {
        must(peers.at(thread % 2)->transact([&](auto& t) { return body(t, thread * 25 + i); }));
      }
    });
  }
}

TEST(SharedEngineTest, EachTransactionTakesEffectExactlyOnce) {
  const OpenDatabase open = empty_database();
  race(open, [](kv::Transaction& transaction, int) -> Status {
    TRY(kv::IdAllocator::skip(transaction, "test", 1));
    return {};
  });
  EXPECT_EQ(must(read_number(*Peer(open()).engine, kv::counter_key("test"))), 100U);
}

TEST(SharedEngineTest, AScanIsProtectedFromNewKeys) {
  const OpenDatabase open = empty_database();
  race(open, [](kv::Transaction& transaction, int number) -> Status {
    const size_t before = TRY(transaction.scan(kv::Range::with_prefix("k"), 1000)).size();
    std::this_thread::yield();
    transaction.put(fmt::format("k{}", number), std::to_string(before));
    return {};
  });
  std::set<std::string> counts;
  for (const kv::Row& entry : must(Peer(open())->scan(kv::Range::with_prefix("k"), 1000))) {
    counts.insert(entry.value);
  }
  EXPECT_EQ(counts.size(), 100U);
}

TEST(SharedEngineTest, AKeyThatWasOnlyReadOrWasAbsentIsProtectedToo) {
  const OpenDatabase open = empty_database();
  const Peer first(open());
  const Peer second(open());
  bool overtaken = false;
  must(first->transact([&](kv::Transaction& transaction) -> Status {
    if (!TRY(transaction.get("a"))) transaction.put("b", "");
    return std::exchange(overtaken, true) ? Status() : put(*second.engine, "a", "");
  }));
  EXPECT_EQ(must(first->get("b")), std::nullopt);
}

TEST(SharedEngineTest, AFailureThatCameOfATornViewIsNotReported) {
  const OpenDatabase open = empty_database();
  const Peer first(open());
  const Peer second(open());
  bool overtaken = false;
  EXPECT_TRUE(first->transact([&](kv::Transaction& transaction) -> Status {
    const auto a = TRY(transaction.get("a"));
    if (!std::exchange(overtaken, true)) {
      for (const char* key : {"a", "b"}) TRY(put(*second.engine, key, "1"));
    }
    return a == TRY(transaction.get("b")) ? Status() : fail(Errc::corrupt, "they disagree");
  }));
}

TEST(SharedEngineTest, ARollCallHearsWhatEachHolds) {
  const OpenDatabase open = empty_database();
  const Peer first(open(), 6s);
  const Peer second(open(), 6s);
  auto registration =
      second->register_pins([](kv::PinSet& holds) { holds.add(kv::Table::pack, PackId{7}); });
  const kv::PinSet holds = must(first->gather_pins({}));
  EXPECT_TRUE(holds.has(kv::Table::pack, PackId{7}));
  EXPECT_FALSE(holds.has(kv::Table::content, ContentId{7}));
  registration.reset();
  EXPECT_FALSE(must(first->gather_pins({})).has(kv::Table::pack, PackId{7}));
}

TEST(SharedEngineTest, APardonOutlastsASecondCondemnation) {
  const Peer peer(empty_database()());
  must(put(*peer.engine, "mark", ""));
  const std::vector<kv::Row> earlier =
      must(cluster::mark_for_removal(*peer.engine, {{"mark", ""}, {"gone", ""}}));
  ASSERT_EQ(earlier.size(), 1U);
  must(cluster::unmark(*peer.engine, "mark"));
  const std::vector<kv::Row> later = must(cluster::mark_for_removal(*peer.engine, {{"mark", ""}}));
  must(peer->transact([&](kv::Transaction& transaction) -> Status {
    EXPECT_FALSE(TRY(is_still_marked(transaction, earlier[0])));
    EXPECT_TRUE(TRY(is_still_marked(transaction, later[0])));
    return {};
  }));
}

class LeaseTest : public ::testing::Test {
 protected:
  Peer join(const MemoryDatabase::Cable& cable) {
    server_->misbehaves = false;
    return Peer(std::make_unique<MemoryDatabase>(server_, cable), 1s);
  }

  std::shared_ptr<MemoryServer> server_ = std::make_shared<MemoryServer>();
  MemoryDatabase::Cable cut_ = std::make_shared<std::atomic<bool>>();
  MemoryDatabase::Cable sound_ = std::make_shared<std::atomic<bool>>();
};

TEST_F(LeaseTest, AnEvictedMountCommitsNothing) {
  const Peer silent = join(cut_);
  const Peer other = join(sound_);
  const auto held =
      silent->register_pins([](kv::PinSet& holds) { holds.add(kv::Table::inode, InodeId{2}); });
  EXPECT_TRUE(silent->leads() && !other->leads());

  const Status stale = silent->transact([&](kv::Transaction& transaction) -> Status {
    transaction.put("a", "stale");
    *cut_ = true;
    EXPECT_FALSE(TRY(other->gather_pins({})).has(kv::Table::inode, InodeId{2}));
    *cut_ = false;
    return {};
  });
  EXPECT_TRUE(fails_with(stale, Errc::io, "lease"));
  EXPECT_TRUE(eventually([&] { return other->leads() && silent->has_left(); }));
  EXPECT_TRUE(fails_with(put(*silent.engine, "a", "stale"), Errc::io, "lease"));
  EXPECT_EQ(must(other->get("a")), std::nullopt);
}

TEST_F(LeaseTest, AMountWhoseCommitIsLostCommitsNothingMoreAndLeaves) {
  const Peer first = join(sound_);
  const Peer second = join(sound_);
  must(put(*first.engine, "a", ""));
  std::map<std::string, std::string> copy;
  {
    Lock lock(server_->mutex);
    copy = server_->records;
  }
  must(put(*first.engine, "b", ""));
  {
    Lock lock(server_->mutex);
    server_->records = copy;
  }
  EXPECT_TRUE(fails_with(put(*first.engine, "c", ""), Errc::io, "gone back in time"));
  EXPECT_TRUE(eventually([&] { return first->has_left(); }));
  EXPECT_EQ(must(second->get("c")), std::nullopt);
  EXPECT_EQ(std::ranges::count(must(second->members()), first->own_id(), &cluster::Member::id), 0);
}

TEST_F(LeaseTest, AMountThatHasFailedGivesUpTheLead) {
  Health health;
  server_->misbehaves = false;
  MemoryDatabase database(server_);
  const auto failing = must(
      cluster::SharedEngine::join(database, {.may_lead = true, .lease = 1s, .health = &health}));
  const Peer other = join(sound_);
  EXPECT_TRUE(failing->leads());
  health.report({Errc::io, "the disk is gone"});
  EXPECT_TRUE(eventually([&] { return other->leads() && !failing->leads(); }));
}

TEST_F(LeaseTest, AnOutageOfTheDatabaseEvictsNobody) {
  const Peer first = join(cut_);
  const Peer second = join(cut_);
  const std::array ids = {first->own_id(), second->own_id()};
  *cut_ = true;
  std::this_thread::sleep_for(2s);
  *cut_ = false;
  must(first->gather_pins({}));
  must(second->gather_pins({}));
  for (const uint64_t id : ids) EXPECT_TRUE(must(first->is_member(id)));
}

TEST(PostgresAddressTest, NoPasswordIsKeptOrQuoted) {
  const auto address = must(kv::PostgresAddress::parse("postgres://me:s3cret@db:7/it%27s"));
  EXPECT_EQ(address.name, "postgres://me@db:7/it's");
  EXPECT_EQ(address.without_secrets.find("s3cret"), std::string::npos);
  EXPECT_EQ(must(kv::PostgresAddress::parse(address.settings)).settings, address.settings);
  for (const char* bad : {"postgres://me:s3cret@[db/x", "postgres://me:s3cret%zz@db", "s3cret"}) {
    EXPECT_EQ(kv::PostgresAddress::parse(bad).error().message.find("s3cret"), std::string::npos);
  }
}

}  // namespace
}  // namespace ckptfs::test
