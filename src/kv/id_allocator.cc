#include "ckptfs/kv/id_allocator.h"

#include "ckptfs/kv/tables.h"

namespace ckptfs::kv {
namespace {

std::string counter_key(std::string_view name) { return key_in(Table::counter).raw(name).take(); }

Result<uint64_t> read_counter(Reader& reader, const std::string& key) {
  const std::optional<std::string> value = TRY(reader.get(key));
  if (!value) return 0;
  WireReader in(*value);
  const uint64_t reserved = in.varint();
  if (!in.finished()) return fail(Errc::corrupt, "the {} counter is damaged", key.substr(1));
  return reserved;
}

}  // namespace

IdAllocator::IdAllocator(Engine& engine, std::string_view counter, uint64_t range_size)
    : engine_(engine), key_(counter_key(counter)), range_size_(range_size) {}

Result<uint64_t> IdAllocator::next() {
  Lock lock(mutex_);
  if (last_ == range_end_) {
    uint64_t reserved = 0;
    TRY(engine_.transact([&](Transaction& transaction) -> Status {
      reserved = TRY(read_counter(transaction, key_));
      transaction.put(key_, WireWriter().varint(reserved + range_size_).take());
      return {};
    }));
    TRY(engine_.sync());
    last_ = reserved;
    range_end_ = reserved + range_size_;
  }
  return ++last_;
}

Result<uint64_t> IdAllocator::highest_reserved() { return read_counter(engine_, key_); }

Status IdAllocator::skip_past(uint64_t number) {
  return engine_.transact([&](Transaction& transaction) -> Status {
    if (TRY(read_counter(transaction, key_)) < number)
      transaction.put(key_, WireWriter().varint(number).take());
    return {};
  });
}

Result<uint64_t> IdAllocator::skip(Transaction& transaction, std::string_view counter,
                                   uint64_t count) {
  const std::string key = counter_key(counter);
  const uint64_t last = TRY(read_counter(transaction, key)) + count;
  transaction.put(key, WireWriter().varint(last).take());
  return last;
}

}  // namespace ckptfs::kv
