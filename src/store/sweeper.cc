#include "sweeper.h"

#include "chains.h"
#include "ckptfs/kv/tables.h"
#include "ckptfs/store/fault_points.h"
#include "references.h"

namespace ckptfs::store {
namespace {

// A transaction frees this many records at most, and no further content after this many extents.
constexpr size_t kBatchKeys = 1024;
constexpr size_t kBatchExtents = 8192;

struct Freed {
  size_t extents = 0;
  // It let go of a page or a base, which may now be unused and lie behind the scan.
  bool may_have_left_more = false;

  void add(const Freed& other) {
    extents += other.extents;
    may_have_left_more = may_have_left_more || other.may_have_left_more;
  }
};

struct ContentTable {
  using Key = ContentId;
  static constexpr kv::Table kUnused = kv::Table::unused_content;
  static constexpr size_t kRounds = 2;
  static Key key_of(const kv::Entry& entry) { return {kv::fields_of(entry.key).fixed64()}; }
  static Result<Freed> free(kv::Transaction& transaction, const Key& id) {
    return Freed{TRY(free_content(transaction, id)), true};
  }
};

struct ChunkTable {
  using Key = Digest;
  static constexpr kv::Table kUnused = kv::Table::unused_chunk;
  static constexpr size_t kRounds = kMaxDeltaDepth + 1;
  static Key key_of(const kv::Entry& entry) { return kv::fields_of(entry.key).digest(); }
  static Result<Freed> free(kv::Transaction& transaction, const Key& digest) {
    return Freed{1, TRY(free_chunk(transaction, digest))};
  }
};

template <class Table>
Result<Freed> sweep_table(kv::Engine& engine, PinTable<typename Table::Key>& pins,
                          const Progress& progress) {
  Freed total;
  for (kv::Range range = all_of(Table::kUnused);;) {
    TRY(progress.keep_going());
    const std::vector<kv::Entry> unused = TRY(engine.scan(range, kBatchKeys));
    if (unused.empty()) return total;
    constexpr bool kChunks = Table::kUnused == kv::Table::unused_chunk;
    if (kChunks) pass_fault_point(FaultPoint::garbage_listed);
    std::vector<Pin> claims;
    claims.reserve(unused.size());
    for (const kv::Entry& entry : unused) claims.push_back(pins.try_claim(Table::key_of(entry)));
    if (kChunks) pass_fault_point(FaultPoint::garbage_claimed);

    size_t done = 0;
    Freed batch;
    TRY(engine.transact([&](kv::Transaction& transaction) -> Status {
      batch = {};
      for (done = 0; done < unused.size() && batch.extents < kBatchExtents; ++done) {
        if (claims[done]) batch.add(TRY(Table::free(transaction, Table::key_of(unused[done]))));
      }
      return {};
    }));
    total.add(batch);
    range.start_after(unused[done - 1].key);
  }
}

template <class Table>
Result<Freed> rehearse_table(kv::Transaction& transaction, PinTable<typename Table::Key>& pins) {
  Freed total;
  TRY(for_each(transaction, all_of(Table::kUnused), [&](const kv::Entry& entry) -> Status {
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

Status sweep(kv::Engine& engine, Pins& pins, const Progress& progress) {
  TRY(in_rounds(ContentTable::kRounds,
                [&] { return sweep_table<ContentTable>(engine, pins.contents, progress); }));
  return in_rounds(ChunkTable::kRounds,
                   [&] { return sweep_table<ChunkTable>(engine, pins.chunks, progress); });
}

Status rehearse_sweep(kv::Transaction& transaction, Pins& pins) {
  TRY(in_rounds(ContentTable::kRounds,
                [&] { return rehearse_table<ContentTable>(transaction, pins.contents); }));
  return in_rounds(ChunkTable::kRounds,
                   [&] { return rehearse_table<ChunkTable>(transaction, pins.chunks); });
}

}  // namespace ckptfs::store
