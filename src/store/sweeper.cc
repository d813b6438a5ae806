#include "sweeper.h"

#include "ckptfs/kv/tables.h"
#include "references.h"

namespace ckptfs::store {
namespace {

// A transaction frees this many records at most, and no further content after this many extents.
constexpr size_t kBatchKeys = 1024;
constexpr size_t kBatchExtents = 8192;

// Freeing a content leaves its pages unused, and they may lie behind the scan.
constexpr int kContentRounds = 2;

struct ContentTable {
  using Key = ContentId;
  static constexpr kv::Table kUnused = kv::Table::unused_content;
  static Key key_of(const kv::Entry& entry) { return {kv::fields_of(entry.key).fixed64()}; }
  static Result<size_t> free(kv::Transaction& transaction, const Key& id) {
    return free_content(transaction, id);
  }
};

struct ChunkTable {
  using Key = Digest;
  static constexpr kv::Table kUnused = kv::Table::unused_chunk;
  static Key key_of(const kv::Entry& entry) { return kv::fields_of(entry.key).digest(); }
  static Result<size_t> free(kv::Transaction& transaction, const Key& digest) {
    TRY(free_chunk(transaction, digest));
    return 1;
  }
};

template <class Table>
Status sweep_table(kv::Engine& engine, PinTable<typename Table::Key>& pins,
                   const Progress& progress) {
  for (kv::Range range = all_of(Table::kUnused);;) {
    TRY(progress.keep_going());
    const std::vector<kv::Entry> unused = TRY(engine.scan(range, kBatchKeys));
    if (unused.empty()) return {};
    std::vector<Pin> claims;
    claims.reserve(unused.size());
    for (const kv::Entry& entry : unused) claims.push_back(pins.try_claim(Table::key_of(entry)));

    size_t done = 0;
    TRY(engine.transact([&](kv::Transaction& transaction) -> Status {
      size_t extents = 0;
      for (done = 0; done < unused.size() && extents < kBatchExtents; ++done) {
        if (claims[done]) extents += TRY(Table::free(transaction, Table::key_of(unused[done])));
      }
      return {};
    }));
    range.start_after(unused[done - 1].key);
  }
}

template <class Table>
Status rehearse_table(kv::Transaction& transaction, PinTable<typename Table::Key>& pins) {
  return for_each(transaction, all_of(Table::kUnused), [&](const kv::Entry& entry) -> Status {
    if (!pins.is_pinned(Table::key_of(entry))) TRY(Table::free(transaction, Table::key_of(entry)));
    return {};
  });
}

}  // namespace

Status sweep(kv::Engine& engine, Pins& pins, const Progress& progress) {
  for (int round = 0; round < kContentRounds; ++round) {
    TRY(sweep_table<ContentTable>(engine, pins.contents, progress));
  }
  return sweep_table<ChunkTable>(engine, pins.chunks, progress);
}

Status rehearse_sweep(kv::Transaction& transaction, Pins& pins) {
  for (int round = 0; round < kContentRounds; ++round) {
    TRY(rehearse_table<ContentTable>(transaction, pins.contents));
  }
  return rehearse_table<ChunkTable>(transaction, pins.chunks);
}

}  // namespace ckptfs::store
