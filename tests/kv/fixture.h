#pragma once

#include <filesystem>

#include "ckptfs/kv/rocks_engine.h"
#include "support/expect.h"
#include "support/faulty_disk.h"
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
  kv::RocksFolders folders_of(const std::string& name) {
    std::filesystem::create_directories(directory_ / name);
    return {disk_, space_, directory_ / (name + "/db"), directory_ / (name + "/backup"),
            6 * kMiB};  // Flushes each MiB.
  }

  Result<std::unique_ptr<kv::LocalEngine>> open(const std::string& name, kv::Opening opening) {
    auto engine = TRY(kv::open_rocks_engine(folders_of(name), opening, health_));
    TRY(engine->start_backup());
    return engine;
  }

  TempDirectory directory_;
  FaultyDisk disk_;
  DiskSpace space_{system_disk(), directory_.path()};
  Health health_;
  std::unique_ptr<kv::LocalEngine> rocks_ = must(open("store", kv::Opening::create));
};

}  // namespace ckptfs::test
