#include "database.h"

#include <rocksdb/cache.h>
#include <rocksdb/db.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/listener.h>
#include <rocksdb/table.h>
#include <rocksdb/utilities/table_properties_collectors.h>

#include <thread>

#include "ckptfs/base/log.h"
#include "ckptfs/base/wire.h"
#include "file_system.h"
#include "status.h"

namespace ckptfs::kv {
namespace {

// Positions lie beyond all_keys(). The anchor is written with the first, and shows that it is not
// lost.
constexpr std::string_view kAnchor = "\xff";

std::string position_key(uint64_t commit) {
  return WireWriter().raw(kAnchor).fixed64(commit).take();
}

Range position_keys() { return {std::string(kAnchor), position_key(UINT64_MAX)}; }

// RocksDB's errors go to our log, and it writes no log of its own.
class Logger final : public rocksdb::Logger {
 public:
  Logger() : rocksdb::Logger(rocksdb::ERROR_LEVEL) {}

  void Logv(const char* /*format*/, va_list /*arguments*/) override {}

  void Logv(rocksdb::InfoLogLevel level, const char* format, va_list arguments) override {
    if (level != rocksdb::ERROR_LEVEL && level != rocksdb::FATAL_LEVEL) return;
    std::array<char, 512> message{};
    (void)std::vsnprintf(message.data(), message.size(), format, arguments);
    log::warning("RocksDB: {}", message.data());
  }
};

// RocksDB gives up for good if it has no room for a new log, in case the old one has lost its end.
// Resuming flushes all that the old one had, so a full disk may pass here too.
class FullDiskListener final : public rocksdb::EventListener {
 public:
  void OnBackgroundError(rocksdb::BackgroundErrorReason /*reason*/,
                         rocksdb::Status* error) override {
    if (error->IsNoSpace() && error->severity() > rocksdb::Status::kHardError)
      *error = rocksdb::Status(*error, rocksdb::Status::kHardError);
  }
};

rocksdb::Options database_options(RocksDatabase::Mode mode, uint64_t memory) {
  rocksdb::Options options;
  options.create_if_missing = mode == RocksDatabase::Mode::create;
  options.info_log = std::make_shared<Logger>();
  options.listeners.push_back(std::make_shared<FullDiskListener>());
  options.wal_recovery_mode = mode == RocksDatabase::Mode::strict
                                  ? rocksdb::WALRecoveryMode::kTolerateCorruptedTailRecords
                                  : rocksdb::WALRecoveryMode::kPointInTimeRecovery;
  options.track_and_verify_wals_in_manifest = mode == RocksDatabase::Mode::strict;
  options.write_buffer_size =
      std::min(memory / 6, 8 * kMiB);  // Two of them fit in the disk's reserve.
  // Many reads are of keys that do not exist yet.
  options.memtable_whole_key_filtering = true;
  options.memtable_prefix_bloom_size_ratio = 0.02;
  options.level0_slowdown_writes_trigger = options.level0_stop_writes_trigger;  // See write().
  options.max_open_files = 256;
  options.compression = rocksdb::kLZ4Compression;
  options.stats_dump_period_sec = 0;
  options.stats_persist_period_sec = 0;

  rocksdb::BlockBasedTableOptions table;
  // Fixed, as the default varies by release. Raising it needs a new store format version.
  table.format_version = 5;
  table.checksum = rocksdb::kXXH3;
  table.block_cache =
      rocksdb::NewLRUCache(memory - 2 * options.write_buffer_size, /*num_shard_bits=*/2);
  table.cache_index_and_filter_blocks = true;
  table.filter_policy.reset(rocksdb::NewBloomFilterPolicy(10));
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  options.target_file_size_base = 16 * kMiB;  // Keeps each filter small beside the cache.
  // Tables that serve as queues fill with tombstones, which every scan has to step over.
  options.table_properties_collector_factories.push_back(
      rocksdb::NewCompactOnDeletionCollectorFactory(/*sliding_window_size=*/4096,
                                                    /*deletion_trigger=*/3072));
  return options;
}

}  // namespace

class RocksDatabase::Snapshot final : public Reader {
 public:
  explicit Snapshot(RocksDatabase& owner)
      : owner_(owner), snapshot_(owner.database_->GetSnapshot()) {}
  ~Snapshot() override { owner_.database_->ReleaseSnapshot(snapshot_); }

  Result<std::optional<std::string>> get(std::string_view key) override {
    return owner_.get(key, snapshot_);
  }
  Result<std::vector<Row>> scan(const Range& range, size_t limit) override {
    return owner_.scan(range, limit, snapshot_);
  }

 private:
  RocksDatabase& owner_;
  const rocksdb::Snapshot* const snapshot_;
};

Result<std::unique_ptr<RocksDatabase>> RocksDatabase::open(Disk& disk, const std::string& directory,
                                                           Mode mode, uint64_t memory) {
  std::unique_ptr<RocksDatabase> opened(new RocksDatabase);
  opened->environment_ = environment_on(disk);
  rocksdb::Options options = database_options(mode, memory);
  options.env = opened->environment_.get();
  TRY(status_of(rocksdb::DB::Open(options, directory, &opened->database_)));
  return opened;
}

RocksDatabase::~RocksDatabase() {
  if (database_) database_->Close().PermitUncheckedError();
}

Result<std::optional<std::string>> RocksDatabase::get(std::string_view key) {
  return get(key, nullptr);
}

Result<std::vector<Row>> RocksDatabase::scan(const Range& range, size_t limit) {
  return scan(range, limit, nullptr);
}

std::unique_ptr<Reader> RocksDatabase::snapshot() { return std::make_unique<Snapshot>(*this); }

Result<std::optional<std::string>> RocksDatabase::get(std::string_view key,
                                                      const rocksdb::Snapshot* snapshot) {
  rocksdb::ReadOptions options;
  options.snapshot = snapshot;
  std::string value;
  const rocksdb::Status status = database_->Get(options, key, &value);
  if (status.IsNotFound()) return std::nullopt;
  TRY(status_of(status));
  return value;
}

Result<std::vector<Row>> RocksDatabase::scan(const Range& range, size_t limit,
                                             const rocksdb::Snapshot* snapshot) {
  std::vector<Row> entries;
  if (range.begin >= range.end || limit == 0) return entries;
  const rocksdb::Slice end(range.end);
  rocksdb::ReadOptions options;
  options.iterate_upper_bound = &end;
  options.snapshot = snapshot;
  options.fill_cache = snapshot == nullptr;
  const std::unique_ptr<rocksdb::Iterator> cursor(database_->NewIterator(options));
  for (cursor->Seek(range.begin); cursor->Valid(); cursor->Next()) {
    entries.push_back({cursor->key().ToString(), cursor->value().ToString()});
    if (entries.size() == limit) break;
  }
  TRY(status_of(cursor->status()));
  return entries;
}

Status RocksDatabase::write(const Writes& writes, std::optional<Step> step, Sync sync) {
  rocksdb::WriteBatch batch;
  for (const auto& [key, value] : writes)
    TRY(status_of(value ? batch.Put(key, *value) : batch.Delete(key)));
  if (step) {
    TRY(status_of(step->from ? batch.Delete(position_key(step->from->commit))
                             : batch.Put(kAnchor, "")));
    TRY(status_of(
        batch.Put(position_key(step->to.commit), WireWriter().fixed64(step->to.link).take())));
  }
  rocksdb::WriteOptions options;
  options.sync = sync == Sync::yes;
  // A write that waits inside RocksDB for a flush keeps it from recovering if that flush finds the
  // disk full. So the waiting is done here.
  options.no_slowdown = true;
  for (;; std::this_thread::sleep_for(std::chrono::milliseconds(1))) {
    const rocksdb::Status written = database_->Write(options, &batch);
    if (!written.IsIncomplete()) return status_of(written);
  }
}

Result<std::vector<Position>> RocksDatabase::positions() {
  std::vector<Position> found;
  const std::vector<Row> rows = TRY(scan(position_keys(), SIZE_MAX));
  if (!rows.empty() && (rows.front().key != kAnchor || rows.size() == 1))
    return fail(Errc::corrupt, "metadata database: it has lost some of its commits");
  for (size_t i = 1; i < rows.size(); ++i) {
    found.push_back({WireReader(std::string_view(rows[i].key).substr(kAnchor.size())).fixed64(),
                     WireReader(rows[i].value).fixed64()});
  }
  return found;
}

Status RocksDatabase::forget_positions() {
  Writes removals;
  for (const Row& row : TRY(scan(position_keys(), SIZE_MAX))) removals[row.key];
  return write(removals, std::nullopt, Sync::yes);
}

Status RocksDatabase::flush() { return status_of(database_->Flush({})); }

void RocksDatabase::resume() { database_->Resume().PermitUncheckedError(); }

Status RocksDatabase::verify() { return status_of(database_->VerifyChecksum()); }

}  // namespace ckptfs::kv
