#pragma once

#include <atomic>

#include "ckptfs/base/mutex.h"
#include "ckptfs/base/random.h"
#include "ckptfs/kv/database.h"

namespace ckptfs::cluster {

// Each commit writes a new serial number to one of its mount's receipts. That tells the commit's
// outcome if the answer is lost. A receipt that has gone back, or is gone, shows that the database
// has lost commits or that the mount has been evicted. Thread-safe.
class Receipts {
 public:
  struct Receipt {
    std::string key;
    std::optional<std::string> value;
  };

  static std::string member_key(uint64_t member);  // Also the prefix of its receipts' keys.
  static Failure evicted();

  // For one commit at a time. Give it back only with the value that the database has.
  Receipt take(uint64_t member);
  void give_back(Receipt receipt);
  std::string next_serial();

  // Reads the keys together with the receipts, and checks those.
  Result<kv::Values> get_and_check(kv::Session& session, std::vector<std::string> keys);
  // Fails for good once a check has found that what this mount knows is out of date.
  Status standing() const;
  void lose_standing(const Failure& cause);

 private:
  // A successor has its predecessor's member, and so needs other keys.
  std::atomic<uint64_t> serial_ = random_number() / 2;
  mutable Mutex mutex_;
  std::string member_ GUARDED_BY(mutex_);
  std::vector<Receipt> spare_ GUARDED_BY(mutex_);  // As many as ever committed at once.
  std::map<std::string, std::string> known_ GUARDED_BY(mutex_);
  Status standing_ GUARDED_BY(mutex_);
};

}  // namespace ckptfs::cluster
