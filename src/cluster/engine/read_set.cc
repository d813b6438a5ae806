#include "read_set.h"

namespace ckptfs::cluster {

Result<std::optional<std::string>> ReadSet::get(std::string_view key) {
  if (const auto seen = seen_.find(key); seen != seen_.end()) return seen->second;
  if (!fetched_.contains(key)) TRY(fetch({std::string(key)}));
  return seen_.insert(fetched_.extract(fetched_.find(key))).position->second;
}

void ReadSet::expect(const std::vector<std::string>& keys) {
  std::vector<std::string> unknown = keys;
  std::erase_if(unknown, [&](auto& key) { return seen_.contains(key) || fetched_.contains(key); });
  if (!unknown.empty()) (void)fetch(unknown);  // A failure is kept in failure_.
}

Status ReadSet::fetch(const std::vector<std::string>& keys) {
  TRY(failure_);
  ++requests_;
  Result<kv::Values> values = source_.get(keys);
  if (!values) return failure_ = Failure(values.error());
  fetched_.merge(*values);
  return {};
}

Result<std::vector<kv::Row>> ReadSet::scan(const kv::Range& range, size_t limit) {
  TRY(failure_);
  if (limit == 0 || range.begin >= range.end) return std::vector<kv::Row>();
  ++requests_;
  Result<std::vector<kv::Row>> entries = source_.scan(range, limit);
  if (!entries) failure_ = Failure(entries.error());
  TRY(failure_);
  for (const auto& [key, value] : *entries) {
    consistent_ = seen_.emplace(key, value).first->second == value && consistent_;
  }
  kv::Range covered = range;
  if (entries->size() == limit) covered.end = entries->back().key + '\0';
  counts_.push_back({std::move(covered), entries->size()});
  return entries;
}

Result<bool> ReadSet::still_hold() {
  if (requests_ <= 1) return true;
  for (const auto& [range, count] : counts_) {
    if (TRY(source_.scan(range, count + 1)).size() != count) return false;
  }
  return TRY(source_.get(keys())) == seen_;
}

std::vector<std::string> ReadSet::keys() const {
  std::vector<std::string> keys;
  keys.reserve(seen_.size());
  for (const auto& [key, value] : seen_) keys.push_back(key);
  return keys;
}

}  // namespace ckptfs::cluster
