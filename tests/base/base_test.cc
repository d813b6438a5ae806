
#include "ckptfs/base/block_pool.h"
#include "ckptfs/base/buffer.h"
#include "ckptfs/base/disk_space.h"
#include "ckptfs/base/memory_limit.h"
#include "ckptfs/base/spare_cpu.h"
#include "ckptfs/base/thread_pool.h"
#include "ckptfs/base/units.h"
#include "ckptfs/base/wire.h"
#include "support/expect.h"
#include "support/fake_cores.h"
#include "support/files.h"
#include "support/gate.h"
#include "support/temp_directory.h"

namespace ckptfs::test {
namespace {

TEST(Units, SizesAsPeopleTypeThem) {
  EXPECT_EQ(must(parse_size("4096")), 4096U);
  EXPECT_EQ(must(parse_size("512m")), 512 * kMiB);
  EXPECT_EQ(must(parse_size("1.5G")), 1536 * kMiB);
  EXPECT_EQ(must(parse_size("4 GiB")), 4 * kGiB);
  EXPECT_EQ(must(parse_size("2kb")), 2048U);
  for (const char* bad : {"", "G", "-1G", "4X", "4Gb2", "nan", "inf", "1e9", "99999999999T"}) {
    EXPECT_TRUE(fails_with(parse_size(bad), Errc::invalid, "not a size")) << bad;
  }
  EXPECT_EQ(format_size(1023), "1023 B");
  EXPECT_EQ(format_size(kMiB - 1), "1.0 MiB");
  EXPECT_EQ(format_size(1536 * kMiB), "1.5 GiB");
}

TEST(Units, DurationsAsPeopleTypeThem) {
  EXPECT_EQ(must(parse_duration("0")), 0U);
  EXPECT_EQ(must(parse_duration(" 2 hrs\r")), 7200U);
  EXPECT_EQ(must(parse_duration("6mo")), 180U * 86400);
  EXPECT_EQ(must(parse_duration("1Y")), 365U * 86400);
  EXPECT_EQ(must(parse_duration("6MIN")), 360U);
  EXPECT_EQ(format_duration(must(parse_duration("Never"))), "never");
  for (const char* text : {"6M", "6 M", "1y6M"})
    EXPECT_TRUE(fails_with(parse_duration(text), Errc::invalid, "ambiguous")) << text;
  EXPECT_TRUE(must(parse_switch("ON")) && !must(parse_switch("No ")));
  EXPECT_TRUE(fails_with(parse_switch("o"), Errc::invalid));
  EXPECT_EQ(must(parse_duration("90min")), 5400U);
  EXPECT_EQ(must(parse_duration("1h30m")), 5400U);
  EXPECT_EQ(must(parse_duration("1.5 Days")), 129600U);
  for (const char* bad : {"", "h", "-1h", "3 moons", "5ms", "1e9"}) {
    EXPECT_TRUE(fails_with(parse_duration(bad), Errc::invalid)) << bad;
  }
  EXPECT_EQ(format_duration(5400), "90min");
}

TEST(Units, NamesCannotForgeLinesOrBreakJson) {
  EXPECT_EQ(printable("a\nb\x1b[0m"), "a\\x0ab\\x1b[0m");
  EXPECT_EQ(printable("模型-é"), "模型-é");
  EXPECT_EQ(printable("\xc2\x9b"), "\\xc2\\x9b");
  EXPECT_EQ(as_utf8("a\n\xff\xc0\x80\xed\xa0\x80\xe6"), "a\n\\xff\\xc0\\x80\\xed\\xa0\\x80\\xe6");
}

TEST(Wire, FieldsComeBack) {
  const std::string bytes =
      WireWriter().varint(UINT64_MAX).signed_varint(INT64_MIN).fixed64(0x0102).text("ab").take();
  WireReader in(bytes);
  EXPECT_EQ(in.varint(), UINT64_MAX);
  EXPECT_EQ(in.signed_varint(), INT64_MIN);
  EXPECT_EQ(in.fixed64(), 0x0102U);
  EXPECT_EQ(in.text(), "ab");
  EXPECT_TRUE(in.finished());
  EXPECT_LT(WireWriter().fixed64(255).take(), WireWriter().fixed64(256).take());
}

TEST(Wire, ShortAndOverlongFieldsAreRejected) {
  for (const std::string& bad :
       {std::string("\x80"), std::string(10, '\xff'), std::string("\5ab")}) {
    WireReader in(bad);
    EXPECT_EQ(in.text(), "");
    EXPECT_FALSE(in.ok());
  }
}

TEST(Hash, MatchesPublishedValues) {
  EXPECT_EQ(to_hex(sha256(bytes_of("abc")).bytes),
            "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
  EXPECT_EQ(fast_hash({}), 0x2d06800538d394c2U);
}

TEST(BlockPool, GivesAllOrNothing) {
  const auto pool = must(BlockPool::create(4096, 3));
  auto two = pool->take(2, {});
  EXPECT_EQ(two.size(), 2U);
  EXPECT_TRUE(pool->take(2, {}).empty());
  EXPECT_EQ(pool->bytes_in_use(), 8192U);
  two.pop_back();
  EXPECT_EQ(pool->take(2, {}).size(), 2U);
}

TEST(Buffer, UsesLentMemoryOnlyForWhatFitsIt) {
  Buffer lender;
  const MutableBytes lent = lender.resize(kIoAlignment);
  Buffer buffer(lent);
  EXPECT_EQ(buffer.resize(kIoAlignment).data(), lent.data());
  EXPECT_NE(buffer.resize(kIoAlignment + 1).data(), lent.data());
}

TEST(ThreadPool, ALimitHoldsTasksBackUntilItEnds) {
  using namespace std::chrono_literals;
  Gate gate;
  ThreadPool pool("test", 2);
  pool.submit([&] { gate.pass(); });
  gate.wait_until_reached();
  for (const auto left : {0ms, 10ms}) {
    pool.limit(1, after(1h));
    pool.submit([] {});
    pool.wait_until_at_most(1, after(50ms));
    EXPECT_EQ(pool.unfinished(), 2U);
    pool.limit(1, after(left));
    pool.wait_until_at_most(1, after(1min));
    EXPECT_EQ(pool.unfinished(), 1U);
  }
  gate.open();
}

TEST(MemoryLimit, IsTheLowestOfACgroupAndItsAncestors) {
  const TempDirectory root;
  const uint64_t ram = memory_limit(root.path());
  write_file(root / "proc/self/cgroup", "0::/job/step\n");
  write_file(root / "sys/fs/cgroup/job/step/memory.max", "max\n");
  EXPECT_EQ(memory_limit(root.path()), ram);
  write_file(root / "sys/fs/cgroup/job/memory.max", "500000000\n");
  EXPECT_EQ(memory_limit(root.path()), 500000000U);

  write_file(root / "proc/self/cgroup", "3:cpu:/\n4:memory:/docker/abc\n");
  write_file(root / "sys/fs/cgroup/memory/memory.limit_in_bytes", "300000000\n");
  EXPECT_EQ(memory_limit(root.path()), 300000000U);
}

class SpareCpuTest : public testing::Test {
 protected:
  // Works in steps of a millisecond, for as long as it may or a second.
  double spend() {
    const double before = used_;
    while (used_ < before + 1 && spare_.is_left(used_)) used_ += 0.001;
    return used_ - before;
  }

  FakeCores cores_;
  SpareCpu spare_{cores_.root()};
  double used_ = 0;
};

TEST_F(SpareCpuTest, IsWhatStaysIdleAndASeventiethOfTheRest) {
  cores_.pass(0, 1'000'000);
  EXPECT_NEAR(spend(), 0.1, 0.002);
  cores_.pass(350, 0);
  EXPECT_NEAR(spend(), 0.05, 0.002);
  cores_.pass(0, 8);
  EXPECT_NEAR(spend(), 0.08, 0.003);
  EXPECT_EQ(spend(), 0);
}

TEST_F(SpareCpuTest, ForgivesWhatALargeSaveUsed) {
  cores_.pass(100, 0);
  used_ += 60;
  EXPECT_EQ(spend(), 0);
  cores_.pass(350, 0);
  EXPECT_NEAR(spend(), 0.03, 0.002);
}

TEST_F(SpareCpuTest, HasNoLimitWhereTheKernelCountsNothing) {
  EXPECT_GE(spend(), 0.99);
  cores_.pass(0, 0);
  EXPECT_GE(spend(), 0.99);
}

TEST(DiskSpace, GivesUpTheReserveAndThenKeepsTrying) {
  const TempDirectory directory;
  DiskSpace space(system_disk(), directory.path());
  space.refill_reserve();
  std::vector<bool> had_reserve;
  must(space.until_room([&]() -> Status {
    had_reserve.push_back(space.has_reserve());
    return had_reserve.size() < 3 ? fail(Errc::no_space, "full") : Status();
  }));
  EXPECT_EQ(had_reserve, (std::vector{true, false, false}));
  EXPECT_TRUE(fails_with(space.until_room([] { return fail(Errc::io, "bad"); }), Errc::io));
}

}  // namespace
}  // namespace ckptfs::test
