// What the records tell of damage, without reading a pack.
#include <thread>

#include "ckptfs/kv/rocks_engine.h"
#include "ckptfs/store/pack_store.h"
#include "ckptfs/store/rebuild.h"
#include "support/data.h"
#include "support/files.h"
#include "support/test_volume.h"

namespace ckptfs::test {
namespace {

// Counts the reads of the thread that made it.
class CountingEngine final : public kv::LocalEngine {
 public:
  CountingEngine(std::unique_ptr<kv::Engine> below, int& reads)
      : below_(std::move(below)), reads_(reads) {}

  Result<std::optional<std::string>> get(std::string_view key) override {
    count();
    return below_->get(key);
  }
  Result<std::vector<kv::Row>> scan(const kv::Range& range, size_t limit) override {
    count();
    return below_->scan(range, limit);
  }
  Status transact(const Body& body) override { return below_->transact(body); }
  Status sync() override { return below_->sync(); }

 private:
  void count() {
    if (std::this_thread::get_id() == thread_) ++reads_;
  }

  const std::unique_ptr<kv::Engine> below_;
  int& reads_;
  const std::thread::id thread_ = std::this_thread::get_id();
};

class KnownDamageTest : public VolumeTest {
 protected:
  KnownDamageTest() : VolumeTest(/*shared=*/false) {
    config_.open_engine = [this](Health& health) {
      return std::make_unique<CountingEngine>(open_database(health), reads_);
    };
    reopen();
  }
  ~KnownDamageTest() override { volume_.reset(); }

  std::unique_ptr<kv::Engine> open_database(Health& health) {
    return must(kv::open_rocks_engine({disk_, space_, path_ + "/metadata", path_ + "/backups"},
                                      kv::Opening::existing, health));
  }

  ContentId content_of(const std::string& path) {
    return must(fs::load_inode(volume_->records(), id_of(path))).content;
  }
  bool is_damaged(const std::string& path) {
    return must(store().is_known_damaged(content_of(path)));
  }
  int reads_to_judge(const std::string& path) {
    const ContentId id = content_of(path);
    reads_ = 0;
    must(store().is_known_damaged(id));
    return reads_;
  }

  void rot(const std::string& stored_bytes) {
    reopen();
    for (const std::string& pack : pack_paths()) {
      if (const size_t at = read_file(pack).find(stored_bytes); at != std::string::npos)
        spoil(pack, at);
    }
  }
  void discover(const std::string& path) {
    Progress progress;
    const store::ContentPtr content = must(store().content(content_of(path)));
    EXPECT_TRUE(fails_with(store().inspector()->verify(content, true, progress), Errc::corrupt));
  }

  // As format version 1 leaves a store.
  void forget_the_summary() {
    must(volume_->records().transact([](kv::Transaction& transaction) -> Status {
      transaction.remove(kv::counter_key("damaged"));
      return {};
    }));
    reopen();
  }

  const std::string bytes_ = random_bytes(3 * kMiB, 1);
  const std::string middle_ = bytes_.substr(3 * kMiB / 2, 16);
  DiskSpace space_{disk_, path_};
  int reads_ = 0;
};

TEST_F(KnownDamageTest, ASoundStoreAnswersWithOneRead) {
  save("file", bytes_);
  reopen();
  EXPECT_FALSE(is_damaged("file"));
  EXPECT_EQ(reads_to_judge("file"), 1);
}

TEST_F(KnownDamageTest, ItIsKnownFromItsDiscoveryUntilItIsMended) {
  save("file", bytes_);
  save("sound", random_bytes(kMiB, 2));
  save("empty", "");
  rot(middle_);
  EXPECT_FALSE(is_damaged("file"));
  discover("file");
  reopen();
  disk_.set_hook([](FaultyDisk::Call call, const std::string& path) {
    EXPECT_FALSE(call == FaultyDisk::Call::read && path.ends_with(".pack"));
    return Status();
  });
  EXPECT_TRUE(is_damaged("file"));
  EXPECT_FALSE(is_damaged("sound"));
  EXPECT_FALSE(is_damaged("empty"));
  disk_.set_hook(nullptr);
  save("again", bytes_);
  must(tree().sync());
  EXPECT_FALSE(is_damaged("file"));
}

TEST_F(KnownDamageTest, ACollectedContentIsNotDamaged) {
  save("file", bytes_);
  rot(middle_);
  discover("file");
  const ContentId id = content_of("file");
  must(tree().unlink({}, place_of("file")));
  reopen();
  collect();
  EXPECT_FALSE(must(store().is_known_damaged(id)));
}

TEST_F(KnownDamageTest, ItIsFoundInAPage) {
  constexpr size_t kPiece = 8 * kKiB;
  constexpr size_t kPieces = 1500;
  auto handle = start_writing("file");
  for (size_t i = 0; i < kPieces; ++i) write(*handle, 2 * i * kPiece, random_bytes(kPiece, i));
  close(std::move(handle));
  rot(random_bytes(kPiece, kPieces / 2).substr(0, 16));
  ASSERT_GT(must(volume_->records().scan(all_of(kv::Table::content), 2)).size(), 1U);
  discover("file");
  EXPECT_TRUE(is_damaged("file"));
}

TEST_F(KnownDamageTest, ADeltaIsDamagedWithItsBases) {
  std::string weights = random_weights(50000, 1);
  for (const char* name : {"0", "1", "2"}) {
    weights = trained(weights, *name);
    save(name, safetensors_file({weights}));
  }
  must(tree().sync());
  for (const auto& [older, newer] : {std::pair("0", "1"), std::pair("1", "2")}) {
    Progress progress;
    const store::DeltaJob saves{{{must(store().content(content_of(older)))}},
                                {must(store().content(content_of(newer)))}};
    ASSERT_GT(must(store().encode_deltas(saves, store::Pace::at_once, progress)), 0U);
  }
  // The plane of the lowest bytes is stored as it is.
  std::string low_bytes;
  for (size_t i = 16; i > 0; --i) low_bytes += weights[weights.size() - 4 * i];
  rot(low_bytes);
  discover("2");
  EXPECT_TRUE(is_damaged("0"));
}

TEST_F(KnownDamageTest, AContentThatIsNotDurableIsJudgedWithoutWaiting) {
  save("file", bytes_);
  rot(middle_);
  discover("file");
  const auto held = std::make_shared<std::atomic<bool>>(true);
  disk_.set_hook([held](FaultyDisk::Call call, const std::string& path) {
    if (call == FaultyDisk::Call::sync && path.ends_with(".pack")) held->wait(true);
    return Status();
  });
  save("new", random_bytes(kMiB, 2));
  auto handle = must(files().open(kWriter, id_of("file"), {.write = true})).handle;
  write(*handle, bytes_.size(), random_bytes(kMiB, 3));
  close(std::move(handle));
  EXPECT_FALSE(is_damaged("new"));
  EXPECT_TRUE(is_damaged("file"));
  *held = false;
  held->notify_all();
}

TEST_F(KnownDamageTest, ARebuildTellsOfALostPack) {
  save("file", bytes_);
  reopen();
  const std::string pack = pack_paths().at(0);
  volume_.reset();
  std::filesystem::remove(pack);
  Health health;
  const DiskSpace space(disk_, path_);
  const auto blobs = store::local_packs(disk_, path_ + "/packs", space);
  EXPECT_GT(must(store::rebuild_records(*open_database(health), *blobs)), 0U);
  EXPECT_EQ(must(store::rebuild_records(*open_database(health), *blobs)), 0U);
  reopen();
  EXPECT_TRUE(is_damaged("file"));
}

TEST_F(KnownDamageTest, MarksOfVersionOneCountBeforeAndAfterTheUpgrade) {
  save("file", bytes_);
  rot(middle_);
  discover("file");
  forget_the_summary();
  EXPECT_TRUE(is_damaged("file"));
  must(volume_->upgrade());
  EXPECT_TRUE(is_damaged("file"));
}

TEST_F(KnownDamageTest, AnUpgradeMakesASoundStoreQuick) {
  save("file", bytes_);
  forget_the_summary();
  EXPECT_GT(reads_to_judge("file"), 1);
  must(volume_->upgrade());
  EXPECT_EQ(reads_to_judge("file"), 1);
}

}  // namespace
}  // namespace ckptfs::test
