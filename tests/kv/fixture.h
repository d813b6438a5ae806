#pragma once

#include "ckptfs/kv/rocks_engine.h"
#include "support/expect.h"
#include "support/gate.h"
#include "support/temp_directory.h"

namespace ckptfs::test {

// Ready once its gate is open.
class GatedToken final : public kv::Token {
 public:
  bool ready() override { return gate.is_open() && outcome; }
  Status wait() override {
    gate.pass();
    return outcome;
  }
  void hurry() override { hurried = true; }

  Gate gate;
  Status outcome;
  std::atomic<bool> hurried = false;
};

inline Status put(kv::Engine& engine, const std::string& key, const std::string& value,
                  const std::shared_ptr<kv::Token>& token = nullptr) {
  return engine.transact([&](kv::Transaction& transaction) -> Status {
    transaction.put(key, value);
    if (token) transaction.depend_on(token);
    return {};
  });
}

class RocksTest : public ::testing::Test {
 protected:
  Result<std::unique_ptr<kv::Engine>> open(const std::string& name, kv::IfMissing if_missing) {
    return kv::open_rocks_engine(directory_ / name, if_missing, space_, health_);
  }

  TempDirectory directory_;
  DiskSpace space_{system_disk(), directory_.path()};
  Health health_;
  std::unique_ptr<kv::Engine> rocks_ = must(open("db", kv::IfMissing::create));
};

}  // namespace ckptfs::test
