#include "ckptfs/kv/id_allocator.h"

#include "ckptfs/kv/tables.h"

namespace ckptfs::kv {

IdAllocator::IdAllocator(Engine& engine, std::string_view counter, uint64_t range_size)
    : engine_(engine), key_(key_in(Table::counter).raw(counter).take()), range_size_(range_size) {}

Result<uint64_t> IdAllocator::next() {
  Lock lock(mutex_);
  if (last_ == range_end_) {
    uint64_t reserved = 0;
    TRY(engine_.transact([&](Transaction& transaction) -> Status {
      reserved = TRY(read_counter(transaction));
      transaction.put(key_, WireWriter().varint(reserved + range_size_).take());
      return {};
    }));
    TRY(engine_.sync());
    last_ = reserved;
    range_end_ = reserved + range_size_;
  }
  return ++last_;
}

Result<uint64_t> IdAllocator::highest_reserved() { return read_counter(engine_); }

Status IdAllocator::skip_past(uint64_t number) {
  return engine_.transact([&](Transaction& transaction) -> Status {
    if (TRY(read_counter(transaction)) < number)
      transaction.put(key_, WireWriter().varint(number).take());
    return {};
  });
}

Result<uint64_t> IdAllocator::read_counter(Reader& reader) const {
  const std::optional<std::string> value = TRY(reader.get(key_));
  if (!value) return 0;
  WireReader in(*value);
  const uint64_t reserved = in.varint();
  if (!in.finished()) return fail(Errc::corrupt, "the {} counter is damaged", key_.substr(1));
  return reserved;
}

}  // namespace ckptfs::kv
