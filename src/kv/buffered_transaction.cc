#include "ckptfs/kv/buffered_transaction.h"

#include <algorithm>

namespace ckptfs::kv {

bool Changes::ready() const {
  return std::all_of(tokens.begin(), tokens.end(), [](auto& token) { return token->ready(); });
}

Status Changes::wait() const {
  for (const auto& token : tokens) TRY(token->wait());
  return {};
}

void Changes::hurry() const {
  for (const auto& token : tokens) token->hurry();
}

Result<std::vector<Row>> scan_through(const Writes& writes, Reader& below, Range range,
                                      size_t limit) {
  std::vector<Row> merged;
  auto write = writes.lower_bound(range.begin);
  const auto take_writes_before = [&](const std::string& end) {
    for (; write != writes.end() && write->first < end && merged.size() < limit; ++write) {
      if (write->second) merged.push_back({write->first, *write->second});
    }
  };
  while (merged.size() < limit) {
    // Scan at least 64 rows: with tiny batches, a long run of removals would cost a scan each.
    const size_t batch =
        write == writes.end() ? limit - merged.size() : std::max<size_t>(limit, 64);
    std::vector<Row> entries = TRY(below.scan(range, batch));
    if (!entries.empty()) range.start_after(entries.back().key);
    for (Row& entry : entries) {
      take_writes_before(entry.key);
      const bool overridden = write != writes.end() && write->first == entry.key;
      if (!overridden && merged.size() < limit) merged.push_back(std::move(entry));
    }
    if (entries.size() < batch) break;
  }
  take_writes_before(range.end);
  return merged;
}

Result<std::optional<std::string>> BufferedTransaction::get(std::string_view key) {
  const auto write = changes_.writes.find(key);
  if (write != changes_.writes.end()) return write->second;
  return below_.get(key);
}

Result<std::vector<Row>> BufferedTransaction::scan(const Range& range, size_t limit) {
  return scan_through(changes_.writes, below_, range, limit);
}

void BufferedTransaction::put(std::string key, std::string value) {
  changes_.writes.insert_or_assign(std::move(key), std::move(value));
}

void BufferedTransaction::remove(std::string key) {
  changes_.writes.insert_or_assign(std::move(key), std::nullopt);
}

void BufferedTransaction::depend_on(std::shared_ptr<Token> token) {
  changes_.tokens.push_back(std::move(token));
}

}  // namespace ckptfs::kv
