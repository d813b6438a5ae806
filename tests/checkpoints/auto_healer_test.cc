#include "checkpoints/saves/writers.h"
#include "history/fixture.h"
#include "support/files.h"

namespace ckptfs::test {
namespace {

using checkpoints::Writer;
using fs::WriterId;

// Fails the reads of one key.
class FailingEngine final : public kv::Engine {
 public:
  FailingEngine(kv::Engine& engine, std::string key) : engine_(engine), key_(std::move(key)) {}

  Result<std::optional<std::string>> get(std::string_view key) override {
    if (failing && key == key_) return fail(Errc::io, "a bad block");
    return engine_.get(key);
  }
  Result<std::vector<kv::Row>> scan(const kv::Range& range, size_t limit) override {
    return engine_.scan(range, limit);
  }
  Status transact(const Body& body) override { return engine_.transact(body); }
  Status sync() override { return engine_.sync(); }

  std::atomic<bool> failing = true;

 private:
  kv::Engine& engine_;
  const std::string key_;
};

// Two jobs went down with the last mount, each in the middle of its second save.
class AutoHealerTest : public HistoryTest {
 protected:
  static constexpr WriterId kFirst{100};
  static constexpr WriterId kSecond{200};

  AutoHealerTest() {
    leave_failed_save("first", kFirst);
    leave_failed_save("second", kSecond);
  }

  void leave_failed_save(const std::string& run, WriterId id) {
    const Timestamp started = wall_time();
    mkdir(run);
    save(run + "/step-1.pt", model(1));
    save(run + "/step-2.pt", model(2).substr(0, 9000));
    const InodeId torn = id_of(run + "/step-2.pt");
    const Writer writer{Writer::End::failure, started, wall_time(), 0, 1, 0, {id_of(run)}};
    must(volume_->records().transact([&](kv::Transaction& transaction) -> Status {
      fs::Inode inode = TRY(fs::load_inode(transaction, torn));
      inode.origin.writer = id;
      fs::save_inode(transaction, inode);
      transaction.put(key_of(kv::Table::writer, id), encode_writer(writer));
      transaction.put(key_of(kv::Table::watched_writer, id), "");
      return {};
    }));
  }

  std::unique_ptr<checkpoints::Checkpoints> start_healing(kv::Engine& engine) {
    auto healing = std::make_unique<checkpoints::Checkpoints>(
        history::Backing{engine, volume_->coordinator(), store(), tree()}, history(),
        checkpoints::Options{.auto_heal = true});
    healing->start();
    return healing;
  }

  bool is_dealt_with(const std::string& run, WriterId id) {
    return !exists(run + "/step-2.pt") &&
           !must(volume_->records().get(key_of(kv::Table::watched_writer, id)));
  }

  // The second run is healed although a record of the first cannot be read, and the first later.
  void expect_no_starving(std::string key) {
    FailingEngine engine(volume_->records(), std::move(key));
    const auto healing = start_healing(engine);
    EXPECT_TRUE(eventually([&] { return is_dealt_with("second", kSecond); }));
    EXPECT_TRUE(exists("first/step-2.pt"));
    engine.failing = false;
    EXPECT_TRUE(eventually([&] { return is_dealt_with("first", kFirst); }));
    healing->stop();
  }
};

TEST_F(AutoHealerTest, ADirectoryThatCannotBeReadHoldsUpNoOther) {
  expect_no_starving(key_of(kv::Table::inode, id_of("first")));
}

TEST_F(AutoHealerTest, AWriterThatCannotBeReadHoldsUpNoOther) {
  expect_no_starving(key_of(kv::Table::writer, kFirst));
}

}  // namespace
}  // namespace ckptfs::test
