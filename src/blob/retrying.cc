#include <algorithm>
#include <random>

#include "ckptfs/blob/bucket.h"

namespace ckptfs::blob {
namespace {

class Retrying final : public Bucket {
 public:
  Retrying(Bucket& below, std::chrono::milliseconds patience, Cancellation& stop)
      : below_(below), patience_(patience), stop_(stop) {}

  Status create(const std::string& name, Bytes bytes) override {
    return retry([&] { return below_.create(name, bytes); });
  }

  Status overwrite(const std::string& name, Bytes bytes) override {
    return retry([&] { return below_.overwrite(name, bytes); });
  }

  Status read(const std::string& name, uint64_t offset, size_t limit, std::string& into) override {
    return retry([&] { return below_.read(name, offset, limit, into); });
  }

  Result<uint64_t> size(const std::string& name) override {
    return retry([&] { return below_.size(name); });
  }

  Result<std::vector<std::string>> list(const std::string& folder) override {
    return retry([&] { return below_.list(folder); });
  }

  Status remove(const std::string& name) override {
    return retry([&] { return below_.remove(name); });
  }

 private:
  template <class Attempt>
  std::invoke_result_t<Attempt> retry(const Attempt& attempt) {
    const Deadline deadline = after(patience_);
    for (Backoff backoff;;) {
      auto outcome = attempt();
      const std::chrono::milliseconds pause = backoff.next();
      if (!outcome.is(Errc::unavailable) || after(pause) > deadline || !stop_.sleep(pause)) {
        return outcome;
      }
    }
  }

  Bucket& below_;
  const std::chrono::milliseconds patience_;
  Cancellation& stop_;
};

}  // namespace

std::chrono::milliseconds Backoff::next() {
  thread_local std::minstd_rand random(std::random_device{}());
  const int64_t longest = longest_.count();
  longest_ = std::min(2 * longest_, std::chrono::milliseconds(5000));
  return std::chrono::milliseconds(std::uniform_int_distribution(longest / 2, longest)(random));
}

std::unique_ptr<Bucket> retrying(Bucket& below, std::chrono::milliseconds patience,
                                 Cancellation& stop) {
  return std::make_unique<Retrying>(below, patience, stop);
}

}  // namespace ckptfs::blob
