#include "marks.h"

#include "ckptfs/base/random.h"

namespace ckptfs::cluster {

Result<std::vector<kv::Row>> mark_for_removal(kv::Engine& engine, std::vector<kv::Row> unused) {
  constexpr size_t kBatch = 4096;
  const std::string mark = random_id().substr(0, 16);  // Distinct from any later marking.
  std::vector<kv::Row> marked;
  std::vector<std::string> keys;
  for (size_t i = 0; i < unused.size(); ++i) {
    if (unused[i].value.empty()) {
      keys.push_back(std::move(unused[i].key));
    } else {
      marked.push_back(std::move(unused[i]));
    }
    if (keys.empty() || (keys.size() < kBatch && i + 1 < unused.size())) continue;
    const size_t before = marked.size();
    TRY(engine.transact([&](kv::Transaction& transaction) -> Status {
      marked.resize(before);
      transaction.expect(keys);
      for (const std::string& key : keys) {
        const std::optional<std::string> value = TRY(transaction.get(key));
        if (value) marked.push_back({key, value->empty() ? mark : *value});
        if (value == "") transaction.put(key, mark);
      }
      return {};
    }));
    keys.clear();
  }
  return marked;
}

Status unmark(kv::Engine& engine, const std::string& unused_key) {
  return engine.transact([&](kv::Transaction& transaction) -> Status {
    if (!TRY(transaction.get(unused_key)).value_or("").empty()) transaction.put(unused_key, "");
    return {};
  });
}

}  // namespace ckptfs::cluster
