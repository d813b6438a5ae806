#pragma once

#include <functional>

#include "ckptfs/base/disk_space.h"
#include "ckptfs/base/health.h"
#include "ckptfs/base/load_gauge.h"
#include "ckptfs/base/progress.h"
#include "ckptfs/kv/coordinator.h"
#include "ckptfs/kv/spool.h"
#include "ckptfs/store/deltas.h"
#include "ckptfs/store/file_writer.h"
#include "ckptfs/store/inspector.h"
#include "ckptfs/store/pack_store.h"

namespace ckptfs::store {

constexpr uint64_t kMinBufferSize = 8 * kMiB;
// Less is spooled in a few milliseconds, and says nothing of a job's habits.
constexpr uint64_t kLargeSave = 8 * kMiB;

// What a store is built on. Every member must outlive the store.
struct Backing {
  kv::Engine& engine;  // Durable as each transaction returns.
  PackStore& packs;
  kv::Coordinator& coordinator;
  DiskSpace& space;
  kv::Spool& spool;
  Health& health;
  LoadGauge& load;
};

struct Options {
  uint64_t buffer_size = kMinBufferSize;
  uint64_t overflow_size = 0;  // Beyond the buffer, for the last writes of those who wait for room.
  uint64_t header_memory = 128 * kMiB;  // For what open files' headers say.
  uint64_t pack_size = 32 * kMiB;       // At least 2 MiB.
  unsigned packs_in_memory = 3;         // Also bounds the packs in flight.
  unsigned packs_per_record = 1;        // Packs per transaction, unless someone is waiting.
  uint64_t cache_size = 96 * kMiB;
  // How long a content that nobody waits for leaves its pack open, so that others can share it.
  std::chrono::milliseconds content_linger{250};
  bool collect_in_background = true;
  std::chrono::milliseconds collection_delay{1000};  // After anything is released.
  // Repacking gives way to saves for this long, since a steady writer must not put it off for ever.
  std::chrono::milliseconds longest_repack_wait = std::chrono::minutes(5);
  std::chrono::seconds keep_freed{0};      // How long a freed pack stays, space permitting.
  std::chrono::seconds scrub_interval{0};  // From the start of one pass to the next; 0 for never.
  // Delta encoding stops to collect after waiting this long, so a backlog cannot starve collection.
  std::chrono::milliseconds delta_batch_wait = std::chrono::minutes(1);
};

// Statistics. The cumulative ones count from when the store was opened.
struct Activity {
  uint64_t buffer_size = 0;
  uint64_t buffered_bytes = 0;  // Held in the write buffer, in whole blocks.
  uint64_t packing_bytes = 0;   // Encoded, but not yet in a durable pack.
  uint64_t spooled_bytes = 0;   // On the disk.
  uint64_t written_bytes = 0;
  uint64_t read_bytes = 0;
  double writers_waited_seconds = 0;  // For memory, uploads or space, summed over all writers.
  uint64_t ingested_bytes = 0;
  uint64_t duplicate_bytes = 0;
  uint64_t compression_saved_bytes = 0;
  uint64_t delta_saved_bytes = 0;
  uint64_t cache_hits = 0;  // Reads that found their chunk decoded, or on its way.
  uint64_t cache_misses = 0;
  uint64_t damaged_reads = 0;
  uint64_t damaged_chunks = 0;  // Newly flagged as damaged.
  uint64_t mended_packs = 0;
};

struct Collected {
  uint64_t freed_bytes = 0;
  uint64_t removed_packs = 0;
  uint64_t rewritten_bytes = 0;

  void operator+=(const Collected& more) {
    freed_bytes += more.freed_bytes;
    removed_packs += more.removed_packs;
    rewritten_bytes += more.rewritten_bytes;
  }
};

// Called before each collection when a write lacks space. It must make earlier releases durable.
// Unless `missing_bytes` is zero, it should also release something, and return whether it did.
using OnLowSpace = std::function<bool(uint64_t missing_bytes)>;

// Deduplicated, compressed contents. Thread-safe; must outlive its contents, readers and writers.
class Store {
 public:
  static Result<std::unique_ptr<Store>> open(const Backing& backing, const Options& options,
                                             OnLowSpace on_low_space);
  ~Store();

  // Call it once all that the last process held has been pinned again. Until then, nothing is
  // collected, content() also finds what is only in the spool, and only one thread may call.
  void start();

  // Errc::not_found if it has been collected.
  Result<ContentPtr> content(ContentId id);
  Result<std::unique_ptr<FileReader>> reader(const ContentPtr& content);
  // The observer must outlive every change to the file.
  Result<std::shared_ptr<FileWriter>> writer(const ContentPtr& base, WriteObserver& observer);

  // Whether a chunk of the content, or a delta base of one, is flagged as damaged. Reads no pack,
  // and does not wait for durability. False if the content is empty or has been collected. After
  // summarize_damage(), this costs one key read as long as no chunk has been flagged.
  Result<bool> is_known_damaged(ContentId id);

  // Scans for damaged chunks and records whether there are any, unless that is already recorded.
  // Writers of format version 1 do not keep the record up to date, so they must be locked out.
  Status summarize_damage();

  // Samples each candidate against the newer file, and re-encodes the best candidate as deltas
  // wherever that saves space. Returns the bytes saved, which a later collection frees. After a
  // failure, calling again finishes the work. Gives up on a content that has no durable reference.
  Result<uint64_t> encode_deltas(DeltaJob saves, Pace pace, Progress& progress);
  // The same for files that hold like tensors, under any names and in any order. The job's file
  // becomes deltas of its nearest relatives, and then the others of it, where that is nearer.
  Result<uint64_t> encode_relatives(const RelativesJob& job, Pace pace, Progress& progress);
  // Of up to 128 of the file's tensors. None if reading them would take a download.
  Result<std::vector<Features>> features_of(const SavedFile& file, Pace pace, Progress& progress);
  // By a sample of its chunks' records.
  Result<bool> is_mostly_whole(const ContentPtr& content);

  // A writer should wait after each write until there is room: in the buffer, and in a bucket's
  // cache. The write itself does not, so that the waiting need hold neither a thread nor its bytes.
  bool has_room();
  void wait_for_room(const Cancellation& cancellation, size_t writers = 1);

  // The available bytes are those that write() would still accept.
  Result<Capacity> capacity();

  // Errc::no_space unless `bytes` more could be written, after collecting if need be.
  Status ensure_space(uint64_t bytes);

  // The bytes that will be free above the disk's floor once the buffer is written. Negative below
  // it.
  Result<int64_t> room_above_floor();
  // What the packs will take once the buffer is written and they have been repacked.
  Result<uint64_t> used_bytes();

  // A program has synced a large file, so copy nothing to the spool ahead of the next one's close.
  void expect_syncs();
  // Removes the spool's files that are no longer needed now, rather than within a second.
  void trim_spool();
  // To be called when releases have become durable.
  void wake_collector();

  // Frees and repacks all that it can, now. A dry run only reports what would be freed.
  Result<Collected> collect(bool dry_run, Progress& progress);
  // Does now what the background collection would.
  Status collect_routinely(Progress& progress);
  // Removes all retired packs now, and returns their bytes.
  Result<uint64_t> remove_retired(Progress& progress);

  Activity activity() const;
  std::unique_ptr<Inspector> inspector();

 private:
  struct Parts;
  explicit Store(std::unique_ptr<Parts> parts);

  const std::unique_ptr<Parts> parts_;
};

}  // namespace ckptfs::store
