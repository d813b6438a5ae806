#include <set>

#include "ckptfs/fs/records.h"
#include "support/test_volume.h"

namespace ckptfs::test {
namespace {

using fs::RenameMode;

class NamesTest : public VolumeTest {
 protected:
  Status rename(const std::string& from, const std::string& to,
                RenameMode mode = RenameMode::replace) {
    return tree().rename({}, place_of(from), place_of(to), mode);
  }
};

TEST_F(NamesTest, RenameRefusesWhatPosixRefuses) {
  for (const char* path : {"a", "a/b", "full", "empty"}) mkdir(path);
  save("full/file", "x");
  save("file", "y");
  EXPECT_TRUE(fails_with(rename("a", "a/b/c"), Errc::invalid));
  EXPECT_TRUE(fails_with(rename("a/b", "a", RenameMode::exchange), Errc::invalid));
  EXPECT_TRUE(fails_with(rename("a", "full"), Errc::not_empty));
  EXPECT_TRUE(fails_with(rename("a", "file"), Errc::not_directory));
  EXPECT_TRUE(fails_with(rename("file", "empty"), Errc::is_directory));
  EXPECT_TRUE(fails_with(rename("file", "full/file", RenameMode::no_replace), Errc::exists));
  EXPECT_TRUE(fails_with(rename("file", "none", RenameMode::exchange), Errc::not_found));
  EXPECT_TRUE(fails_with(rename("none", "file"), Errc::not_found));
  EXPECT_TRUE(fails_with(rename("file", ".ckptfs"), Errc::not_permitted));
  EXPECT_TRUE(fails_with(rename("file", std::string(256, 'n')), Errc::name_too_long));
  EXPECT_EQ(load("file"), "y");
}

TEST_F(NamesTest, ExchangeSwapsAFileAndADirectory) {
  for (const char* path : {"left", "right", "left/thing"}) mkdir(path);
  save("left/thing/inner", "inner");
  save("right/thing", "file");
  must(rename("left/thing", "right/thing", RenameMode::exchange));
  reopen();
  EXPECT_EQ(load("left/thing"), "file");
  EXPECT_EQ(load("right/thing/inner"), "inner");
  EXPECT_EQ(stat("left").links, 2U);
  EXPECT_EQ(stat("right").links, 3U);
  EXPECT_EQ(must(tree().list(id_of("right/thing"), 1, 1)).at(0).id, id_of("right"));
}

TEST_F(NamesTest, RenamingADirectoryWritesNoMoreForManyEntries) {
  mkdir("big");
  for (int i = 0; i < 3000; ++i) mkdir("big/" + std::to_string(i));
  reopen();
  const uint64_t before = logged_bytes();
  must(rename("big", "moved"));
  must(tree().sync());
  EXPECT_LT(logged_bytes(), before + kKiB);
  EXPECT_EQ(stat("moved").links, 3002U);
}

TEST_F(NamesTest, AHardLinkKeepsItsBytesWhenTheFirstNameIsReplaced) {
  save("last", "epoch 0");
  must(tree().link(id_of("last"), place_of("epoch-0")));
  must(tree().link(id_of("last"), place_of("best")));
  must(rename("best", "epoch-0"));  // The same file: nothing happens.
  EXPECT_EQ(stat("best").links, 3U);
  save("tmp", "epoch 1");
  must(rename("tmp", "last"));
  reopen();
  EXPECT_EQ(load("epoch-0"), "epoch 0");
  EXPECT_EQ(load("last"), "epoch 1");
  EXPECT_EQ(stat("best").links, 2U);
}

TEST_F(NamesTest, AListingSurvivesChanges) {
  for (int i = 0; i < 300; ++i) mkdir("old-" + std::to_string(i));
  std::multiset<std::string> seen;
  for (uint64_t cookie = 0;;) {
    const auto entries = must(tree().list(fs::kRoot, cookie, 7));
    if (entries.empty()) break;
    for (const fs::DirectoryEntry& entry : entries) {
      if (!entry.name.starts_with("old-")) continue;
      seen.insert(entry.name);
      must(rename(entry.name, "new-" + entry.name));
    }
    cookie = entries.back().cookie;
  }
  EXPECT_EQ(seen.size(), 300U);
  EXPECT_EQ(std::set(seen.begin(), seen.end()).size(), 300U);
}

TEST_F(NamesTest, ANamelessInodeLivesUntilItIsForgotten) {
  mkdir("gone");
  const InodeId id = id_of("gone");
  tree().remember(id);
  tree().remember(id);
  must(tree().remove_directory(place_of("gone")));
  EXPECT_TRUE(fails_with(tree().create(kWriter, {id, "file"}, 0644), Errc::not_found));
  tree().forget(id, 1);
  EXPECT_EQ(must(tree().attributes(id)).links, 0U);
  tree().forget(id, 1);
  EXPECT_TRUE(fails_with(tree().attributes(id), Errc::not_found));
}

TEST_F(NamesTest, ACrashLeavesNoNamelessInodeAndNoIdIsUsedAgain) {
  save("file", "bytes");
  const InodeId id = id_of("file");
  tree().remember(id);
  must(tree().unlink({}, place_of("file")));
  must(tree().sync());
  crash();
  EXPECT_TRUE(fails_with(tree().attributes(id), Errc::not_found));
  save("file", "other");
  EXPECT_GT(id_of("file"), id);
}

TEST_F(NamesTest, AFileHasAtMost65000Names) {
  save("file", "");
  const InodeId id = id_of("file");
  must(tree().edit([&](fs::Editor& editor) -> Status {
    for (int name = 2; name < 65000; ++name)
      TRY(editor.link(id, {fs::kRoot, std::to_string(name)}));
    return {};
  }));
  must(tree().link(id, place_of("last")));
  EXPECT_TRUE(fails_with(tree().link(id, place_of("one more")), Errc::too_many_links));
  EXPECT_EQ(stat("file").links, 65000U);
}

TEST_F(NamesTest, ExtendedAttributesAreBoundedAndGoWithTheirInode) {
  using fs::XattrMode;
  save("file", "");
  const InodeId id = id_of("file");
  const std::string large(60 << 10, 'v');
  must(tree().set_xattr(id, "user.a", large, XattrMode::create));
  must(tree().set_xattr(id, "user.b", large, XattrMode::either));
  must(tree().set_xattr(id, "user.b", large, XattrMode::replace));
  EXPECT_TRUE(fails_with(tree().set_xattr(id, "user.c", large, XattrMode::either), Errc::no_space));
  EXPECT_TRUE(fails_with(tree().set_xattr(id, "user.a", "", XattrMode::create), Errc::exists));
  EXPECT_TRUE(fails_with(tree().remove_xattr(id, "user.c"), Errc::no_attribute));
  EXPECT_TRUE(fails_with(tree().get_xattr(id, "system.posix_acl_access"), Errc::unsupported));
  EXPECT_EQ(must(tree().list_xattrs(id)), (std::vector<std::string>{"user.a", "user.b"}));
  must(tree().unlink({}, place_of("file")));
  collect();
  EXPECT_TRUE(must(tree().list_xattrs(id)).empty());
}

}  // namespace
}  // namespace ckptfs::test
