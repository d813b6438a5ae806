#include "ckptfs/blob/folder_storage.h"

#include <algorithm>

#include "support/data.h"
#include "support/expect.h"
#include "support/temp_directory.h"

namespace ckptfs::test {
namespace {

TEST(FolderStorage, PutGetListRemove) {
  const TempDirectory directory;
  const auto storage = blob::folder_storage(system_disk(), directory.path());
  const std::string bytes = random_bytes(256 * kKiB, 1);
  Buffer scratch;
  const MutableBytes aligned = scratch.resize(bytes.size());
  std::copy(bytes.begin(), bytes.end(), aligned.begin());
  const auto upload = must(storage->put("a"));
  must(upload->append(aligned.first(kIoAlignment)));
  must(upload->append(aligned.subspan(kIoAlignment)));
  must(upload->finish());

  EXPECT_EQ(text_of(must(storage->get("a", 5, 7, scratch))), bytes.substr(5, 7));
  EXPECT_TRUE(text_of(must(storage->get("a", 4097, bytes.size() - 4097, scratch))) ==
              bytes.substr(4097));
  EXPECT_TRUE(fails_with(storage->get("a", 4097, bytes.size(), scratch), Errc::corrupt, "ends"));
  EXPECT_TRUE(fails_with(storage->put("a"), Errc::exists));
  EXPECT_EQ(must(storage->list()), std::vector<std::string>{"a"});

  must(storage->remove("a"));
  must(storage->remove("a"));
  EXPECT_TRUE(fails_with(storage->get("a", 0, 1, scratch), Errc::not_found));
}

}  // namespace
}  // namespace ckptfs::test
