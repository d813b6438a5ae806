#include <rocksdb/cache.h>
#include <rocksdb/db.h>
#include <rocksdb/file_checksum.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/table.h>
#include <rocksdb/utilities/table_properties_collectors.h>

#include <array>
#include <cstdio>

#include "backups.h"
#include "ckptfs/base/log.h"
#include "ckptfs/kv/buffered_transaction.h"
#include "ckptfs/kv/rocks_engine.h"
#include "quota.h"
#include "status.h"
#include "torn_log.h"

namespace ckptfs::kv {
namespace {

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

rocksdb::Options database_options(IfMissing if_missing, uint64_t memory) {
  rocksdb::Options options;
  options.env = quota_aware_env();
  options.create_if_missing = if_missing == IfMissing::create;
  options.info_log = std::make_shared<Logger>();
  // The default silently drops all that follows damage in the log. Collection would then take
  // good packs for garbage.
  options.wal_recovery_mode = rocksdb::WALRecoveryMode::kTolerateCorruptedTailRecords;
  options.track_and_verify_wals_in_manifest = true;
  // So that a backup never copies a table that has rotted.
  options.file_checksum_gen_factory = rocksdb::GetFileChecksumGenCrc32cFactory();
  options.allow_fallocate = false;
  options.write_buffer_size =
      std::min(memory / 6, 8 * kMiB);  // Two of them fit in the disk's reserve.
  // Many reads are of keys that do not exist yet.
  options.memtable_whole_key_filtering = true;
  options.memtable_prefix_bloom_size_ratio = 0.02;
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

class RocksEngine final : public Engine {
 public:
  RocksEngine(std::unique_ptr<rocksdb::DB> database, DiskSpace& space, Health& health,
              const BackupPlan& plan)
      : database_(std::move(database)), space_(space), health_(health) {
    if (!plan.directory.empty()) backups_.emplace(*database_, plan, space, health);
  }

  ~RocksEngine() override {
    backups_.reset();
    // Only to shorten the log: everything is durable already.
    if (health_.check()) database_->Flush({}).PermitUncheckedError();
    database_->Close().PermitUncheckedError();
  }

  Result<std::optional<std::string>> get(std::string_view key) override {
    std::string value;
    const rocksdb::Status status = database_->Get({}, key, &value);
    if (status.IsNotFound()) return std::nullopt;
    TRY(status_of(status));
    return value;
  }

  Result<std::vector<Row>> scan(const Range& range, size_t limit) override {
    std::vector<Row> entries;
    if (range.begin >= range.end || limit == 0) return entries;
    const rocksdb::Slice end(range.end);
    rocksdb::ReadOptions options;
    options.iterate_upper_bound = &end;
    const std::unique_ptr<rocksdb::Iterator> cursor(database_->NewIterator(options));
    for (cursor->Seek(range.begin); cursor->Valid(); cursor->Next()) {
      entries.push_back({cursor->key().ToString(), cursor->value().ToString()});
      if (entries.size() == limit) break;
    }
    TRY(status_of(cursor->status()));
    return entries;
  }

  Status transact(const Body& body) override {
    while (true) {
      Changes changes;
      {
        Lock lock(mutex_);
        BufferedTransaction transaction(*this);
        TRY(body(transaction));
        changes = transaction.take();
        if (changes.ready()) return write(changes.writes);
      }
      // Wait outside the lock: a token may need a transaction of its own to become ready.
      changes.hurry();
      TRY(changes.wait());
    }
  }

  Status sync() override { return health_.check(); }

 private:
  Status write(const Writes& writes) REQUIRES(mutex_) {
    if (writes.empty()) return {};
    TRY(health_.check());
    rocksdb::WriteBatch batch;
    for (const auto& [key, value] : writes) {
      TRY(status_of(value ? batch.Put(key, *value) : batch.Delete(key)));
    }
    // Always synced. With two logs alive, a power cut could otherwise take the older one's tail
    // and keep later writes in the newer.
    rocksdb::WriteOptions options;
    options.sync = true;
    bool retrying = false;
    const Status written = space_.until_room([&] {
      if (std::exchange(retrying, true)) database_->Resume().PermitUncheckedError();
      return status_of(database_->Write(options, &batch));
    });
    if (!written) health_.report(written.error());
    if (backups_) backups_->note_change();
    return written;
  }

  const std::unique_ptr<rocksdb::DB> database_;
  DiskSpace& space_;
  Health& health_;
  Mutex mutex_;
  std::optional<RocksBackups> backups_;
};

}  // namespace

Result<std::unique_ptr<Engine>> open_rocks_engine(const std::string& directory,
                                                  IfMissing if_missing, DiskSpace& space,
                                                  Health& health, const BackupPlan& backups,
                                                  uint64_t memory) {
  std::unique_ptr<rocksdb::DB> database;
  TRY(space.with_reserve([&]() -> Status {
    const rocksdb::Options options = database_options(if_missing, memory);
    rocksdb::Status opened = rocksdb::DB::Open(options, directory, &database);
    if (opened.IsCorruption() && TRY(cut_torn_write(directory)))
      opened = rocksdb::DB::Open(options, directory, &database);
    return status_of(opened);
  }));
  return std::make_unique<RocksEngine>(std::move(database), space, health, backups);
}

}  // namespace ckptfs::kv
