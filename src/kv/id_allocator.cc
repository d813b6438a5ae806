#include "ckptfs/kv/id_allocator.h"

#include "ckptfs/kv/tables.h"

namespace ckptfs::kv {

IdAllocator::IdAllocator(Engine& engine, std::string_view counter, uint64_t range_size)
    : engine_(engine), counter_(counter), range_size_(range_size) {}

Result<uint64_t> IdAllocator::next() {
  Lock lock(mutex_);
  if (last_ == range_end_) {
    const Engine::Ids ids = TRY(engine_.reserve_ids(counter_, range_size_));
    last_ = ids.first - 1;
    range_end_ = ids.last;
  }
  return ++last_;
}

Result<uint64_t> IdAllocator::highest_reserved() {
  return read_number(engine_, counter_key(counter_));
}

Status IdAllocator::skip_past(uint64_t number) {
  return engine_.transact([&](Transaction& transaction) -> Status {
    if (TRY(read_number(transaction, counter_key(counter_))) < number)
      transaction.put(counter_key(counter_), WireWriter().varint(number).take());
    return {};
  });
}

Result<uint64_t> IdAllocator::skip(Transaction& transaction, std::string_view counter,
                                   uint64_t count) {
  const std::string key = counter_key(counter);
  const uint64_t last = TRY(read_number(transaction, key)) + count;
  transaction.put(key, WireWriter().varint(last).take());
  return last;
}

}  // namespace ckptfs::kv
