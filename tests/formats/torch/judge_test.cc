#include <gtest/gtest.h>

#include "formats/judged_file.h"
#include "formats/scan.h"
#include "support/data.h"

namespace ckptfs::test {
namespace {

using namespace std::string_literals;

TEST(JudgeTorch, AWellFormedZipMayBeTorn) {
  EXPECT_EQ(verdict("a.pt", fixture("interrupted.pt")), "torn torch");
  EXPECT_EQ(verdict("a.pt", fixture("unpicklable.pt")), "torn torch");
}

TEST(JudgeTorch, GivesNoFormatToSavesWithMoreAfterThem) {
  for (const std::string& save : {fixture("bare.pt"), fixture("legacy2.pt")}) {
    for (const std::string& more : {save, "x"s, random_bytes(100 * kKiB, 1)}) {
      EXPECT_EQ(verdict("a.pt", save + more), "");
      EXPECT_TRUE(holds_tensors("a.pt", save + more));
    }
  }
  EXPECT_EQ(verdict("__0_0.distcp", fixture("bare.pt").substr(0, 500)), "");
  EXPECT_TRUE(holds_tensors("__0_0.distcp", fixture("rank.distcp")));
}

TEST(JudgeTorch, AWritersShareIsThePicklesAndItsPartOfTheStorages) {
  const std::string all = fixture("legacy2.pt");
  File file = File{.name = "a.pt-0.2", .writers = 2}.add(all);
  EXPECT_EQ(file.verdict(), "whole torch-legacy");
  size_t whole_shares = 0;
  for (size_t size = 0; size < all.size(); ++size) {
    whole_shares += file.verdict_if_cut_to(size) == "whole torch-legacy";
  }
  EXPECT_EQ(whole_shares, 1U);
}

}  // namespace
}  // namespace ckptfs::test
