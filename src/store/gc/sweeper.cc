#include "sweeper.h"

#include "ckptfs/kv/tables.h"
#include "ckptfs/store/fault_points.h"
#include "store/model/delta_chains.h"
#include "store/model/references.h"

namespace ckptfs::store {
namespace {

// A transaction frees at most kBatchKeys records, and stops once it has freed kBatchExtents.
constexpr size_t kBatchKeys = 1024;
constexpr size_t kBatchExtents = 8192;
constexpr size_t kKeysPerGathering = 1 << 16;

struct Freed {
  size_t extents = 0;
  // A page or a base was released, and may now be an unused key that the scan has passed.
  bool may_have_left_more = false;

  void add(const Freed& other) {
    extents += other.extents;
    may_have_left_more = may_have_left_more || other.may_have_left_more;
  }
};

struct ContentTable {
  using Key = ContentId;
  static constexpr kv::Table kUnused = kv::Table::unused_content;
  static constexpr kv::Table kRecords = kv::Table::content;
  static constexpr size_t kRounds = 2;
  static Key key_of(const kv::Row& entry) { return {kv::fields_of(entry.key).fixed64()}; }
  static Result<Freed> free(kv::Transaction& transaction, const Key& id) {
    return Freed{TRY(free_content(transaction, id)), true};
  }
};

struct ChunkTable {
  using Key = Digest;
  static constexpr kv::Table kUnused = kv::Table::unused_chunk;
  static constexpr kv::Table kRecords = kv::Table::chunk;
  static constexpr size_t kRounds = kMaxDeltaDepth + 1;
  static Key key_of(const kv::Row& entry) { return kv::fields_of(entry.key).digest(); }
  static Result<Freed> free(kv::Transaction& transaction, const Key& digest) {
    return Freed{1, TRY(free_chunk(transaction, digest))};
  }
};

// Returns how many of the unused keys it has dealt with.
template <class Table>
Result<size_t> free_batch(const Backing& backing, PinTable<typename Table::Key>& pins,
                          std::span<const kv::Row> unused, Freed& total) {
  constexpr bool kChunks = Table::kUnused == kv::Table::unused_chunk;
  if (kChunks) pass_fault_point(FaultPoint::garbage_listed);
  std::vector<Pin> claims;
  std::vector<std::string> keys;
  for (const kv::Row& row : unused) {
    claims.push_back(pins.try_claim(Table::key_of(row)));
    keys.push_back(row.key);
    keys.push_back(static_cast<char>(Table::kRecords) + row.key.substr(1));
  }
  if (kChunks) pass_fault_point(FaultPoint::garbage_claimed);

  size_t done = 0;
  Freed batch;
  TRY(backing.engine.transact([&](kv::Transaction& transaction) -> Status {
    batch = {};
    if (kChunks) transaction.expect(keys);
    for (done = 0; done < unused.size() && batch.extents < kBatchExtents; ++done) {
      if (!claims[done] || !TRY(is_still_marked(transaction, unused[done]))) continue;
      batch.add(TRY(Table::free(transaction, Table::key_of(unused[done]))));
    }
    return {};
  }));
  total.add(batch);
  return done;
}

template <class Table>
Result<Freed> sweep_table(const Backing& backing, PinTable<typename Table::Key>& pins,
                          const Cancellation& cancellation) {
  Freed total;
  for (kv::Range range = all_of(Table::kUnused);;) {
    TRY(cancellation.keep_going());
    std::vector<kv::Row> unused = TRY(backing.engine.scan(range, kKeysPerGathering));
    if (unused.empty()) return total;
    range.start_after(unused.back().key);
    unused =
        TRY(backing.coordinator.filter_unpinned(std::move(unused), Table::kRecords, cancellation));
    for (std::span<const kv::Row> left = unused; !left.empty();) {
      TRY(cancellation.keep_going());
      const auto batch = left.first(std::min(left.size(), kBatchKeys));
      left = left.subspan(TRY(free_batch<Table>(backing, pins, batch, total)));
    }
  }
}

template <class Table>
Result<Freed> simulate_table(kv::Transaction& transaction, PinTable<typename Table::Key>& pins) {
  Freed total;
  TRY(for_each(transaction, all_of(Table::kUnused), [&](const kv::Row& entry) -> Status {
    const typename Table::Key key = Table::key_of(entry);
    if (!pins.is_pinned(key)) total.add(TRY(Table::free(transaction, key)));
    return {};
  }));
  return total;
}

Status in_rounds(size_t rounds, const std::function<Result<Freed>()>& round) {
  while (rounds-- > 0 && TRY(round()).may_have_left_more) {
  }
  return {};
}

}  // namespace

Status sweep(const Backing& backing, Pins& pins, const Cancellation& cancellation) {
  TRY(in_rounds(ContentTable::kRounds,
                [&] { return sweep_table<ContentTable>(backing, pins.contents, cancellation); }));
  return in_rounds(ChunkTable::kRounds,
                   [&] { return sweep_table<ChunkTable>(backing, pins.chunks, cancellation); });
}

Status simulate_sweep(kv::Transaction& transaction, Pins& pins) {
  TRY(in_rounds(ContentTable::kRounds,
                [&] { return simulate_table<ContentTable>(transaction, pins.contents); }));
  return in_rounds(ChunkTable::kRounds,
                   [&] { return simulate_table<ChunkTable>(transaction, pins.chunks); });
}

}  // namespace ckptfs::store
