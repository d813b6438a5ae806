#include "ckptfs/kv/engine.h"

#include "ckptfs/base/wire.h"
#include "ckptfs/kv/buffered_transaction.h"
#include "ckptfs/kv/id_allocator.h"

namespace ckptfs::kv {

Range Range::with_prefix(std::string prefix) {
  std::string end = prefix;
  while (!end.empty() && end.back() == '\xff') end.pop_back();
  CHECK(!end.empty());
  end.back() = static_cast<char>(static_cast<uint8_t>(end.back()) + 1);
  return {std::move(prefix), std::move(end)};
}

Result<uint64_t> Transaction::new_id(std::string_view counter) {
  return IdAllocator::skip(*this, counter, 1);
}

Result<Engine::Ids> Engine::reserve_ids(std::string_view counter, uint64_t count) {
  uint64_t last = 0;
  TRY(transact([&](Transaction& transaction) -> Status {
    last = TRY(IdAllocator::skip(transaction, counter, count));
    return {};
  }));
  TRY(sync());
  return Ids{last - count + 1, last};
}

Status simulate(Reader& reader, const Engine::Body& body) {
  BufferedTransaction transaction(reader);
  return body(transaction);
}

Result<uint64_t> read_number(Reader& reader, const std::string& key) {
  const std::optional<std::string> value = TRY(reader.get(key));
  if (!value) return 0;
  WireReader in(*value);
  const uint64_t number = in.varint();
  if (in.finished()) return number;
  return fail(Errc::corrupt, "the count in record {} is damaged", to_hex(bytes_of(key)));
}

Status for_each(Reader& reader, Range range, const std::function<Status(const Row&)>& visit) {
  constexpr size_t kBatch = 256;
  while (true) {
    const std::vector<Row> entries = TRY(reader.scan(range, kBatch));
    for (const Row& entry : entries) TRY(visit(entry));
    if (entries.size() < kBatch) return {};
    range.start_after(entries.back().key);
  }
}

}  // namespace ckptfs::kv
