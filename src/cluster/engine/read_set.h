#pragma once

#include "ckptfs/kv/database.h"

namespace ckptfs::cluster {

// What one attempt of a transaction has read. Fetches each key only once.
class ReadSet final : public kv::Reader {
 public:
  struct Source {
    std::function<Result<kv::Values>(const std::vector<std::string>&)> get;
    std::function<Result<std::vector<kv::Row>>(const kv::Range&, size_t)> scan;
  };

  explicit ReadSet(Source source) : source_(std::move(source)) {}

  Result<std::optional<std::string>> get(std::string_view key) override;
  Result<std::vector<kv::Row>> scan(const kv::Range& range, size_t limit) override;
  void expect(const std::vector<std::string>& keys) override;

  // False if one key was read with two different values.
  bool is_consistent() const { return consistent_; }

  // Re-reads everything, to validate a body that failed or wrote nothing and so has no commit.
  Result<bool> still_hold();

  // A body that goes on after a failed read must not commit.
  const Status& failure() const { return failure_; }

  std::vector<std::string> keys() const;
  bool has_scanned() const { return !counts_.empty(); }
  kv::Proposal propose(kv::Values writes) const { return {seen_, counts_, std::move(writes)}; }

 private:
  Status fetch(const std::vector<std::string>& keys);

  const Source source_;
  kv::Values seen_;
  kv::Values fetched_;  // Prefetched, and not yet read by the body.
  std::vector<kv::Proposal::Count> counts_;
  size_t requests_ = 0;
  bool consistent_ = true;
  Status failure_;
};

}  // namespace ckptfs::cluster
