#pragma once

#include "ckptfs/kv/engine.h"

namespace ckptfs::kv {

// Wraps a transaction, and forwards each call that the subclass does not override.
class WriteFilter : public Transaction {
 public:
  explicit WriteFilter(Transaction& below) : below_(below) {}

  Result<std::optional<std::string>> get(std::string_view key) override { return below_.get(key); }
  Result<std::vector<Row>> scan(const Range& range, size_t limit) override {
    return below_.scan(range, limit);
  }
  void expect(const std::vector<std::string>& keys) override { below_.expect(keys); }
  void depend_on(std::shared_ptr<Token> token) override { below_.depend_on(std::move(token)); }

  void put(std::string key, std::string value) override {
    below_.put(std::move(key), std::move(value));
  }
  void remove(std::string key) override { below_.remove(std::move(key)); }
  Result<uint64_t> new_id(std::string_view counter) override { return below_.new_id(counter); }

 protected:
  Transaction& below() { return below_; }

 private:
  Transaction& below_;
};

}  // namespace ckptfs::kv
