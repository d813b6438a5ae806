#include <future>
#include <latch>
#include <thread>
#include <utility>

#include "ckptfs/blob/cloud_bucket.h"

namespace ckptfs::blob {
namespace {

// For the server to begin on both requests before either of them ends.
constexpr std::chrono::milliseconds kOverlap{20};

}  // namespace

int race_to_create(CloudBucket& bucket, const std::string& name) {
  std::latch both_under_way(2);
  const auto run = [&](std::string_view body) {
    bool arrived = false;
    const Status made = bucket.create_with_pause(name, bytes_of(body), [&] {
      if (!std::exchange(arrived, true)) both_under_way.arrive_and_wait();
      std::this_thread::sleep_for(kOverlap);
    });
    if (!arrived) both_under_way.count_down();
    return made ? 1 : 0;
  };
  std::future<int> first = std::async(std::launch::async, run, "first");
  const int second = run("second");
  return first.get() + second;
}

}  // namespace ckptfs::blob
