#include "sealed_contents.h"

#include "ckptfs/kv/tables.h"
#include "ckptfs/kv/write_filter.h"

namespace ckptfs::cluster {
namespace {

constexpr char kSealed = 1;  // In place of a content's flags.
constexpr size_t kContentsPerTransaction = 256;

bool is_content(std::string_view key) {
  return key.starts_with(static_cast<char>(kv::Table::content));
}

Status unseal(const blob::Keys& keys, std::string_view key, std::string& value) {
  if (is_content(key) && value.starts_with(kSealed))
    value = TRY(keys.open_record(key, std::string_view(value).substr(1)));
  return {};
}

Result<std::optional<std::string>> get_unsealed(const blob::Keys& keys, kv::Reader& reader,
                                                std::string_view key) {
  std::optional<std::string> value = TRY(reader.get(key));
  if (value) TRY(unseal(keys, key, *value));
  return value;
}

Result<std::vector<kv::Row>> scan_unsealed(const blob::Keys& keys, kv::Reader& reader,
                                           const kv::Range& range, size_t limit) {
  std::vector<kv::Row> rows = TRY(reader.scan(range, limit));
  for (kv::Row& row : rows) TRY(unseal(keys, row.key, row.value));
  return rows;
}

class SealingTransaction final : public kv::WriteFilter {
 public:
  SealingTransaction(kv::Transaction& below, const blob::Keys& keys)
      : WriteFilter(below), keys_(keys) {}

  Result<std::optional<std::string>> get(std::string_view key) override {
    return get_unsealed(keys_, below(), key);
  }
  Result<std::vector<kv::Row>> scan(const kv::Range& range, size_t limit) override {
    return scan_unsealed(keys_, below(), range, limit);
  }
  void put(std::string key, std::string value) override {
    if (is_content(key)) value = kSealed + keys_.seal_record(key, value);
    below().put(std::move(key), std::move(value));
  }

 private:
  const blob::Keys& keys_;
};

class SealingEngine final : public kv::Engine {
 public:
  SealingEngine(kv::Engine& below, const blob::Keys& keys) : below_(below), keys_(keys) {}

  Result<std::optional<std::string>> get(std::string_view key) override {
    return get_unsealed(keys_, below_, key);
  }
  Result<std::vector<kv::Row>> scan(const kv::Range& range, size_t limit) override {
    return scan_unsealed(keys_, below_, range, limit);
  }
  Status transact(const Body& body) override {
    return below_.transact([&](kv::Transaction& transaction) {
      SealingTransaction sealing(transaction, keys_);
      return body(sealing);
    });
  }
  Status sync() override { return below_.sync(); }

 private:
  kv::Engine& below_;
  const blob::Keys keys_;
};

}  // namespace

std::unique_ptr<kv::Engine> with_sealed_contents(kv::Engine& below, const blob::Keys& keys) {
  return std::make_unique<SealingEngine>(below, keys);
}

Status seal_old_contents(kv::Engine& sealing) {
  const std::string done = kv::counter_key("sealed");
  if (TRY(sealing.get(done))) return {};
  for (kv::Range range = all_of(kv::Table::content);;) {
    std::vector<std::string> keys;
    for (kv::Row& row : TRY(sealing.scan(range, kContentsPerTransaction)))
      keys.push_back(std::move(row.key));
    TRY(sealing.transact([&](kv::Transaction& transaction) -> Status {
      transaction.expect(keys);
      for (const std::string& key : keys) {
        if (const auto value = TRY(transaction.get(key))) transaction.put(key, *value);
      }
      if (keys.empty()) transaction.put(done, WireWriter().varint(1).take());
      return {};
    }));
    if (keys.empty()) return {};
    range.start_after(keys.back());
  }
}

}  // namespace ckptfs::cluster
