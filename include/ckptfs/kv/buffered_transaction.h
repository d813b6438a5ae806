#pragma once

#include <chrono>
#include <map>

#include "ckptfs/base/mutex.h"
#include "ckptfs/kv/engine.h"

namespace ckptfs::kv {

// A key's new value, or none for its removal.
using Writes = std::map<std::string, std::optional<std::string>, std::less<>>;

struct Changes {
  Writes writes;
  std::vector<std::shared_ptr<Token>> tokens;
  std::chrono::steady_clock::time_point begun = now();

  bool ready() const;
  Status wait() const;
  void hurry() const;
};

// Scans `below` with `writes` applied. `writes` must hold every write in the range, or at least the
// first ones, up to and including `limit` puts.
Result<std::vector<Row>> scan_through(const Writes& writes, Reader& below, Range range,
                                      size_t limit);

// Buffers writes. The engine must keep others from changing what the transaction reads.
class BufferedTransaction final : public Transaction {
 public:
  explicit BufferedTransaction(Reader& below) : below_(below) {}

  Result<std::optional<std::string>> get(std::string_view key) override;
  Result<std::vector<Row>> scan(const Range& range, size_t limit) override;
  void expect(const std::vector<std::string>& keys) override { below_.expect(keys); }
  void put(std::string key, std::string value) override;
  void remove(std::string key) override;
  void depend_on(std::shared_ptr<Token> token) override;

  Changes take() { return std::move(changes_); }

 private:
  Reader& below_;
  Changes changes_;
};

}  // namespace ckptfs::kv
