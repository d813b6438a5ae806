#pragma once

#include "ckptfs/kv/engine.h"

namespace ckptfs::kv {

// Wraps a transaction: forwards reads, and leaves put() and remove() to the subclass.
class WriteFilter : public Transaction {
 public:
  explicit WriteFilter(Transaction& below) : below_(below) {}

  Result<std::optional<std::string>> get(std::string_view key) final { return below_.get(key); }
  Result<std::vector<Row>> scan(const Range& range, size_t limit) final {
    return below_.scan(range, limit);
  }
  void expect(const std::vector<std::string>& keys) final { below_.expect(keys); }
  void depend_on(std::shared_ptr<Token> token) final { below_.depend_on(std::move(token)); }

 protected:
  Transaction& below() { return below_; }

 private:
  Transaction& below_;
};

}  // namespace ckptfs::kv
