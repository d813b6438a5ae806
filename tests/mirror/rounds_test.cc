#include "mirror/rules/rounds.h"

#include <gtest/gtest.h>

#include <vector>

namespace ckptfs::mirror {
namespace {

using End = Rounds::End;

// Each letter of `story` is a write of that file, and a space is a rest. `stored` has a letter for
// each file of the stored save.
Rounds rounds_in(std::string_view story, std::string_view stored) {
  std::vector<Write> writes;
  Deadline time;
  for (size_t i = 0; i < story.size(); ++i) {
    time += story[i] == ' ' ? std::chrono::milliseconds(kRest) : std::chrono::milliseconds(1);
    if (story[i] != ' ') writes.push_back({story.substr(i, 1), time, time});
  }
  std::set<std::string_view> expected;
  for (size_t i = 0; i < stored.size(); ++i) expected.insert(stored.substr(i, 1));
  return find_rounds(writes, expected, expected.size());
}

TEST(RoundsTest, ARoundEndsWithEveryFileOfTheStoredSaveInAnyOrder) {
  EXPECT_EQ(rounds_in("cab", "abc").end, End::reached);
  EXPECT_EQ(rounds_in("ca", "abc").end, End::open);
  EXPECT_EQ(rounds_in("abd", "abc").end, End::open);
}

TEST(RoundsTest, AFileThatIsWrittenAgainBeginsTheNextRound) {
  EXPECT_EQ(rounds_in("abca", "abc").end, End::open);
  EXPECT_EQ(rounds_in("abcbca", "abc").end, End::reached);
  EXPECT_EQ(rounds_in("abcbca", "abc").count, 2);
}

TEST(RoundsTest, AnAddedFileIsExpectedInTheNextRound) {
  EXPECT_EQ(rounds_in("abc ab", "ab").end, End::open);
  EXPECT_EQ(rounds_in("abc abc", "ab").end, End::reached);
}

TEST(RoundsTest, ASmallerSaveCountsOnceItHasBeenRepeated) {
  EXPECT_EQ(rounds_in("ab", "abc").end, End::open);
  EXPECT_EQ(rounds_in("ab ab", "abc").end, End::once_idle);
}

TEST(RoundsTest, ASaveThatWritesAFileTwiceCountsOnceItHasBeenRepeated) {
  EXPECT_EQ(rounds_in("aba", "ab").end, End::open);
  EXPECT_EQ(rounds_in("aba aba", "ab").end, End::once_idle);
}

}  // namespace
}  // namespace ckptfs::mirror
