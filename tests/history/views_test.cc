#include "history/fixture.h"

namespace ckptfs::test {
namespace {

using ViewsTest = HistoryTest;

TEST_F(ViewsTest, NamesWhoseHashesCollideAreDifferentInodes) {
  // XXH3 ignores bytes 40 to 47 of an input this long if the 8 before equal those of its secret.
  const std::string prefix = WireWriter().fixed64(0).time({}).take();
  const auto name_with = [&](char letter) {
    return std::string(32 - prefix.size(), 'x') + "\xcb\x79\xe6\x4e\xcc\xc0\xe5\x78" + letter +
           std::string(120, 'x');
  };
  const std::string one = name_with('1');
  const std::string two = name_with('2');
  ASSERT_EQ(fast_hash(bytes_of(prefix + one)), fast_hash(bytes_of(prefix + two)));
  save(one, "one");
  save(two, "two");
  pass();

  const auto hold = [&](const std::string& name) {
    const InodeId id = id_of(".ckptfs/versions/1/" + name);
    files().remember(id);
    return id;
  };
  const auto read = [&](InodeId id) {
    return read_all(must(files().open(kWriter, id, {})).handle->bytes());
  };
  const InodeId first = hold(one);
  const InodeId second = hold(two);
  EXPECT_NE(first, second);
  EXPECT_EQ(read(first), "one");
  EXPECT_EQ(read(second), "two");
  files().forget(first, 1);
  EXPECT_EQ(hold(two), second);
}

}  // namespace
}  // namespace ckptfs::test
