#include "store/model/records.h"

#include "ckptfs/store/pack_store.h"
#include "store/pack/pack_format.h"
#include "support/files.h"
#include "support/test_volume.h"

namespace ckptfs::test {
namespace {

TEST(PackIndex, AChunkOutsideThePacksChunksIsDamage) {
  const TempDirectory directory;
  const DiskSpace space(system_disk(), directory.path());
  const auto blobs = store::local_packs(system_disk(), directory.path(), space);
  const auto index_with = [&](uint32_t offset, uint32_t stored_size) {
    constexpr PackId kId{1};
    std::string pack = store::pack_header(kId) + std::string(100, 'x');
    pack += store::pack_footer(kId, pack.size(), {{{}, {100, 0, offset, stored_size}}});
    write_file(directory / store::pack_name(kId), pack);
    return store::read_index(*blobs, kId, {.size = pack.size()});
  };
  EXPECT_TRUE(index_with(64, 100));
  EXPECT_TRUE(fails_with(index_with(63, 100), Errc::corrupt));
  EXPECT_TRUE(fails_with(index_with(64, 4000), Errc::corrupt));
  EXPECT_TRUE(fails_with(index_with(UINT32_MAX, 100), Errc::corrupt));
}

using ScrubRecordTest = VolumeTest;

TEST_F(ScrubRecordTest, APlaceBeforeThePacksStartsThePassAgain) {
  const auto load_with = [&](const std::string& last_key) {
    std::string loaded;
    must(kv::simulate(volume_->records(), [&](kv::Transaction& transaction) -> Status {
      store::save_scrub(transaction, {{}, last_key});
      loaded = TRY(store::load_scrub(transaction)).last_key;
      return {};
    }));
    return loaded;
  };
  EXPECT_EQ(load_with(""), "");
  EXPECT_EQ(load_with("P1"), "P1");
  EXPECT_EQ(load_with(store::chunk_key({})), "P");
}

}  // namespace
}  // namespace ckptfs::test
