#include "ckptfs/volume/folder.h"

#include "support/expect.h"
#include "support/files.h"
#include "support/temp_directory.h"

namespace ckptfs::test {
namespace {

using volume::Folder;

class FolderTest : public ::testing::Test {
 protected:
  Result<Folder> open(Folder::Want want = Folder::Want::either) {
    return Folder::open(system_disk(), directory_.path(), want);
  }
  Result<Folder> open_with_format(const std::string& record) {
    write_file(directory_ / "format.json", record);
    return open();
  }

  TempDirectory directory_;
};

TEST_F(FolderTest, IsMadeOnceAndOpenedByOneAtATime) {
  std::filesystem::create_directory(directory_ / "lost+found");
  EXPECT_TRUE(fails_with(open(Folder::Want::existing), Errc::invalid, "not a ckptfs store"));
  EXPECT_TRUE(must(open()).is_fresh());
  {
    Folder folder = must(open());  // The first creation was cut short.
    must(folder.finish_creating());
    folder.mark_open("mounted on /here");
    EXPECT_TRUE(fails_with(open(), Errc::busy, "mounted on /here"));
  }
  EXPECT_FALSE(must(open()).is_fresh());
  EXPECT_TRUE(fails_with(open(Folder::Want::fresh), Errc::exists));
}

TEST_F(FolderTest, OneThatHoldsSomethingElseIsLeftAlone) {
  write_file(directory_ / "model.pt", "weights");
  EXPECT_TRUE(fails_with(open(), Errc::not_empty, "model.pt"));
  EXPECT_EQ(must(system_disk().list(directory_.path())).size(), 1U);
}

TEST_F(FolderTest, AnUpgradeChangesOnlyTheVersion) {
  write_file(directory_ / "format.json.tmp", "left by an upgrade that was cut off");
  {
    Folder folder = must(open_with_format(
        R"({"format":"ckptfs","version":1,"required_features":["bucket"],"id":"the same"})"));
    EXPECT_EQ(folder.version(), 1U);
    must(folder.upgrade());
  }
  const Folder folder = must(open());
  EXPECT_EQ(folder.version(), 2U);
  EXPECT_TRUE(folder.has_bucket());
  EXPECT_NE(read_file(directory_ / "format.json").find("the same"), std::string::npos);
}

TEST_F(FolderTest, ANewerOrDamagedFormatIsRefusedByName) {
  EXPECT_TRUE(fails_with(open_with_format(R"({"format":"ckptfs","version":3})"), Errc::unsupported,
                         "format version 3"));
  EXPECT_TRUE(fails_with(
      open_with_format(R"({"format":"ckptfs","version":1,"required_features":["warp"]})"),
      Errc::unsupported, "'warp'"));
  for (const char* bad :
       {"", "[]", R"({"format":"other","version":1})", R"({"format":"ckptfs"})"}) {
    EXPECT_TRUE(fails_with(open_with_format(bad), Errc::corrupt, "format.json")) << bad;
  }
}

}  // namespace
}  // namespace ckptfs::test
