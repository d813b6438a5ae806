#include <algorithm>

#include "ckptfs/store/pack_store.h"
#include "support/data.h"
#include "support/expect.h"
#include "support/temp_directory.h"

namespace ckptfs::test {
namespace {

TEST(LocalPacks, PutGetListRemove) {
  const TempDirectory directory;
  const DiskSpace space(system_disk(), directory.path());
  const auto storage = store::local_packs(system_disk(), directory.path(), space);
  const std::string bytes = random_bytes(256 * kKiB, 1);
  Buffer scratch;
  const MutableBytes aligned = scratch.resize(bytes.size());
  std::copy(bytes.begin(), bytes.end(), aligned.begin());
  const auto upload = must(storage->put({1}));
  must(upload->append(aligned.first(kIoAlignment)));
  must(upload->append(aligned.subspan(kIoAlignment)));
  must(upload->finish());

  EXPECT_EQ(text_of(must(storage->get({1}, 5, 7, scratch))), bytes.substr(5, 7));
  EXPECT_TRUE(text_of(must(storage->get({1}, 4097, bytes.size() - 4097, scratch))) ==
              bytes.substr(4097));
  EXPECT_TRUE(fails_with(storage->get({1}, 4097, bytes.size(), scratch), Errc::corrupt, "ends"));
  EXPECT_TRUE(fails_with(storage->put({1}), Errc::exists));
  EXPECT_EQ(must(storage->list()), std::vector<PackId>{{1}});

  must(storage->remove({1}));
  must(storage->remove({1}));
  EXPECT_TRUE(fails_with(storage->get({1}, 0, 1, scratch), Errc::not_found));
}

}  // namespace
}  // namespace ckptfs::test
