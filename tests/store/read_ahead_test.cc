#include "store/read/read_ahead.h"

#include <gtest/gtest.h>

namespace ckptfs::store {
namespace {

TEST(ReadAhead, FollowsInterleavedStreamsWithoutGapsOrRepeats) {
  ReadAhead streams;
  std::array<uint64_t, 4> fetched_to{};
  for (uint64_t step = 0; step < 40; ++step) {
    for (uint64_t stream = 0; stream < fetched_to.size(); ++stream) {
      const uint64_t offset = stream * kGiB + step * kMiB;
      const ReadAhead::Plan plan = streams.on_read(offset, kMiB);
      EXPECT_EQ(plan.from, step == 0 ? offset + kMiB : fetched_to[stream]);
      EXPECT_GT(plan.to, offset + 2 * kMiB);
      EXPECT_LE(plan.to, offset + kMiB + ReadAhead::kMaxWindow);
      fetched_to[stream] = plan.to;
    }
  }
}

TEST(ReadAhead, ScatteredSmallReadsFetchNothing) {
  ReadAhead streams;
  for (uint64_t step = 0; step < 500; ++step) {
    const ReadAhead::Plan plan = streams.on_read(step * 7919 % 500 * 10 * kMiB, 4 * kKiB);
    EXPECT_EQ(plan.from, plan.to);
  }
}

TEST(ReadAhead, WhatWasNotFetchedIsPlannedAgain) {
  ReadAhead streams;
  streams.stopped_short(streams.on_read(0, kMiB), 3 * kMiB);
  EXPECT_EQ(streams.on_read(kMiB, kMiB).from, 3 * kMiB);
}

}  // namespace
}  // namespace ckptfs::store
