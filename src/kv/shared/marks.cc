#include "ckptfs/base/random.h"
#include "ckptfs/kv/peers.h"

namespace ckptfs::kv {

Result<std::vector<Row>> mark_for_removal(Engine& engine, std::vector<Row> marks) {
  constexpr size_t kBatch = 4096;
  const std::string sentence = random_id().substr(0, 16);  // Tells this time from any later one.
  std::vector<Row> condemned;
  std::vector<std::string> keys;
  for (size_t i = 0; i < marks.size(); ++i) {
    if (marks[i].value.empty()) {
      keys.push_back(std::move(marks[i].key));
    } else {
      condemned.push_back(std::move(marks[i]));
    }
    if (keys.empty() || (keys.size() < kBatch && i + 1 < marks.size())) continue;
    const size_t before = condemned.size();
    TRY(engine.transact([&](Transaction& transaction) -> Status {
      condemned.resize(before);
      transaction.expect(keys);
      for (const std::string& key : keys) {
        const std::optional<std::string> value = TRY(transaction.get(key));
        if (value) condemned.push_back({key, value->empty() ? sentence : *value});
        if (value == "") transaction.put(key, sentence);
      }
      return {};
    }));
    keys.clear();
  }
  return condemned;
}

Result<bool> is_still_marked(Transaction& transaction, const Row& mark) {
  return TRY(transaction.get(mark.key)) == mark.value;
}

Status unmark(Engine& engine, const std::string& mark) {
  return engine.transact([&](Transaction& transaction) -> Status {
    if (!TRY(transaction.get(mark)).value_or("").empty()) transaction.put(mark, "");
    return {};
  });
}

}  // namespace ckptfs::kv
