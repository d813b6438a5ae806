#include "ckptfs/store/store.h"

#include <malloc.h>

#include <thread>

#include "ckptfs/base/log.h"
#include "ckptfs/base/units.h"
#include "store/check/damage.h"
#include "store/check/scrubber.h"
#include "store/check/store_inspector.h"
#include "store/delta/delta_encoder.h"
#include "store/gc/collector.h"
#include "store/gc/retired_packs.h"
#include "store/model/references.h"
#include "store/read/extent_reader.h"
#include "store/spool/recovery.h"
#include "store/write/buffered_writer.h"

namespace ckptfs::store {
// Memory goes back to the system after one to two of these without reads or writes.
constexpr std::chrono::seconds kIdleTime{2};
constexpr std::chrono::minutes kLongestRest{15};  // Of the collector, since retired packs fall due.

// Each member depends only on those declared above it.
struct Store::Parts {
  Parts(const Backing& backing_in, const Options& options, OnLowSpace on_low_space_in,
        std::unique_ptr<BlockPool> buffer_in, std::unique_ptr<BlockPool> pack_memory)
      : backing(backing_in),
        on_low_space(std::move(on_low_space_in)),
        collection("collection", options.collection_delay,
                   std::bind_front(&Parts::collect_in_background, this)),
        buffer_memory(std::move(buffer_in)),
        pack_ids(store::pack_ids(backing.engine)),
        pins([this] { collection.wake(); }),
        packer(backing, pack_ids, std::move(pack_memory), options.packs_per_record,
               [this] { collection.wake(); }),
        spooler(backing, *buffer_memory, options.buffer_size, packer),
        ingest(backing, pins, packer, spooler),
        contents(backing, pins, packer, ingest, spooler, options.content_linger),
        loader(backing, packer, [this] { collection.wake(); }),
        cache(loader, options.cache_size),
        collector(backing, pins, packer, loader, *buffer_memory, options,
                  [this] { collection.wake(); }),
        buffer(backing, *buffer_memory, round_down(options.buffer_size, WriteBuffer::kBlockSize),
               ingest, packer, [this](const auto& missing) { return reclaim(missing); }),
        headers(options.header_memory),
        recovery(std::in_place, backing, contents, ingest, buffer),
        delta_encoder(backing, file_services(), pins, packer, loader, collector,
                      options.delta_batch_wait),
        scrubber(backing, loader, options.scrub_interval),
        longest_rest(options.keep_freed.count() > 0
                         ? std::min<std::chrono::seconds>(options.keep_freed, kLongestRest)
                         : kLongestRest),
        collects_in_background(options.collect_in_background),
        trimming("trimming", kIdleTime, [this](Progress&) { return trim_if_idle(); }),
        registration(backing.coordinator.register_pins(std::bind_front(&Parts::add_pins, this))) {}

  // Record what is in flight while this mount's pins are still reported to other mounts.
  ~Parts() {
    trimming.stop();
    collection.stop();
    if (contents.drain()) (void)packer.finish_all();
  }

  void add_pins(kv::PinSet& pinned) {
    pins.chunks.for_each([&](const Digest& digest) { pinned.add(kv::Table::chunk, digest); });
    pins.contents.for_each([&](ContentId id) { pinned.add(kv::Table::content, id); });
    for (const PackId id : packer.unrecorded()) pinned.add(kv::Table::pack, id);
  }

  FileServices file_services() {
    return {buffer, ingest, contents, cache, headers, backing.health, backing.load};
  }

  Status collect_in_background(Progress& progress) {
    collection.wake_in(std::min(backing.coordinator.chore_interval(), longest_rest));
    if (backing.coordinator.leads() && backing.health.check())
      TRY(collector.collect_routinely(progress));
    return {};
  }

  void trim_spool() {
    spooler.release_durable();
    backing.spool.retire_files();
  }

  Result<Collected> collect(Progress& progress) {
    // Drain pending writes first: they pin chunks that may already be garbage.
    TRY(contents.drain());
    TRY(packer.finish_all());
    ingest.wait_until_idle(after(std::chrono::seconds(1)));
    trim_spool();
    return collector.collect(progress);
  }

  bool reclaim(const WriteBuffer::Missing& missing) {
    // What is buffered counts at its full size until it has been encoded.
    ingest.wait_until_idle(after(std::chrono::seconds(30)));
    if (backing.spool.bytes() > 0 && missing() > 0 && contents.drain() && packer.finish_all())
      trim_spool();
    if (backing.packs.costs().evicts) return buffer.make_room(0) && missing() == 0;
    Lock one_at_a_time(reclaiming);
    for (bool again = false, last = false; !last; again = true) {
      // Packs that no file uses go before any file in history does.
      if (missing() > 0) (void)collector.give_up_retired(Retired::freed, missing(), {});
      if (again && missing() > 0)
        (void)collector.give_up_retired(Retired::set_aside, missing(), {});
      const uint64_t bytes = missing();
      if (bytes == 0) return true;
      last = !on_low_space(again ? bytes : 0) && again;
      if (last) wait_for_inspected_garbage();
      Progress progress;
      if (const Result<Collected> outcome = collect(progress); !outcome) {
        log::warning("cannot free space: {}", outcome.error().message);
        return false;
      }
    }
    if (missing() > 0) (void)collector.give_up_retired(Retired::freed, missing(), {});
    return missing() == 0;
  }

  // A log's trickle counts as idle.
  Status trim_if_idle() {
    trimming.wake();
    const uint64_t moved = backing.load.read_bytes() + backing.load.written_bytes();
    if (moved - std::exchange(moved_bytes, moved) > kMiB || !ingest.is_idle()) return {};
    // Any work at all may have left memory behind, deltas and listings too.
    if (process_cpu_seconds() < trimmed_at + 0.02) return {};
    buffer_memory->trim();
    packer.trim();
    cache.clear();
    loader.trim();
    ::malloc_trim(0);
    trimmed_at = process_cpu_seconds();
    return {};
  }

  // `du` and `check` hold the file that they are reading, even once it has been deleted.
  void wait_for_inspected_garbage() {
    std::vector<ContentId> held;
    inspected.for_each([&](ContentId id) { held.push_back(id); });
    const Deadline limit = after(std::chrono::seconds(30));
    for (const ContentId id : held) {
      if (content_references(backing.engine, id).value_or(1) > 0) continue;
      while (inspected.is_pinned(id) && now() < limit)
        std::this_thread::sleep_for(std::chrono::milliseconds(20));
    }
  }

  const Backing backing;
  const OnLowSpace on_low_space;
  Mutex reclaiming;
  PinTable<ContentId> inspected{[] {}};
  BackgroundTask collection;
  const std::unique_ptr<BlockPool> buffer_memory;
  kv::IdAllocator pack_ids;
  Pins pins;
  Packer packer;
  Spooler spooler;
  Ingest ingest;
  Contents contents;
  ChunkLoader loader;
  ChunkCache cache;
  Collector collector;
  WriteBuffer buffer;
  HeaderBudget headers;
  std::optional<Recovery> recovery;  // Until the start.

  std::atomic<uint64_t> delta_saved_bytes = 0;
  DeltaEncoder delta_encoder;
  Scrubber scrubber;
  const std::chrono::milliseconds longest_rest;
  const bool collects_in_background;
  uint64_t moved_bytes = 0;  // This and the next belong to the task.
  double trimmed_at = 0;
  BackgroundTask trimming;
  const kv::Coordinator::Registration registration;
};

Result<std::unique_ptr<Store>> Store::open(const Backing& backing, const Options& options,
                                           OnLowSpace on_low_space) {
  if (options.buffer_size < kMinBufferSize) {
    return fail(Errc::invalid, "the buffer must be at least {}", format_size(kMinBufferSize));
  }

  constexpr size_t kBlockSize = WriteBuffer::kBlockSize;
  auto buffer = TRY(BlockPool::create(
      kBlockSize, options.buffer_size / kBlockSize + options.overflow_size / kBlockSize));
  auto pack_memory = TRY(BlockPool::create(options.pack_size, options.packs_in_memory));
  auto parts = std::make_unique<Parts>(backing, options, std::move(on_low_space), std::move(buffer),
                                       std::move(pack_memory));

  return std::unique_ptr<Store>(new Store(std::move(parts)));
}

Store::Store(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}

Store::~Store() = default;

void Store::start() {
  parts_->recovery.reset();
  parts_->buffer.start();
  parts_->collection.wake_in(Options().collection_delay);  // However seldom it runs later.
  parts_->collection.wake();
  if (parts_->collects_in_background) parts_->collection.start();
  parts_->trimming.wake();
  parts_->trimming.start();
}

Result<ContentPtr> Store::content(ContentId id) {
  if (!id) return nullptr;
  if (parts_->recovery) return TRY(parts_->recovery->open(id));
  return TRY(parts_->contents.open(id));
}

Result<std::unique_ptr<FileReader>> Store::reader(const ContentPtr& content) {
  return read_content(content, parts_->cache, parts_->backing.load);
}

Result<std::shared_ptr<FileWriter>> Store::writer(const ContentPtr& base, WriteObserver& observer) {
  return make_writer(parts_->file_services(), base, observer);
}

Result<bool> Store::is_known_damaged(ContentId id) {
  return store::is_known_damaged(parts_->backing.engine, parts_->contents, id);
}

Status Store::summarize_damage() { return store::summarize_damage(parts_->backing.engine); }

Result<uint64_t> Store::encode_deltas(DeltaJob saves, Pace pace, Progress& progress) {
  const uint64_t saved = TRY(parts_->delta_encoder.encode_deltas(std::move(saves), pace, progress));
  parts_->delta_saved_bytes += saved;
  return saved;
}

Result<uint64_t> Store::encode_relatives(const RelativesJob& job, Pace pace, Progress& progress) {
  const uint64_t saved = TRY(parts_->delta_encoder.encode_relatives(job, pace, progress));
  parts_->delta_saved_bytes += saved;
  return saved;
}

Result<std::vector<Features>> Store::features_of(const SavedFile& file, Pace pace,
                                                 Progress& progress) {
  return parts_->delta_encoder.features_of(file, pace, progress);
}

Result<bool> Store::is_mostly_whole(const ContentPtr& content) {
  return parts_->delta_encoder.is_mostly_whole(content);
}

bool Store::has_room() { return parts_->buffer.has_room(); }

void Store::wait_for_room(const Cancellation& cancellation, size_t writers) {
  parts_->buffer.wait_for_room(cancellation, writers);
}

Result<Capacity> Store::capacity() {
  if (parts_->backing.packs.costs().evicts) return kUnlimited;
  return parts_->buffer.capacity(parts_->backing.spool.bytes());
}

Status Store::ensure_space(uint64_t bytes) {
  if (parts_->backing.packs.costs().evicts) return parts_->buffer.ensure_space(0);
  // Fail early, expiring nothing, if even an empty store could not meet the request.
  const uint64_t available = bytes > 0 ? TRY(capacity()).available_bytes : 0;
  if (bytes > available && bytes - available > TRY(inspector()->pack_totals()).bytes) {
    return fail(Errc::no_space, "the store's disk is too small");
  }
  return parts_->buffer.ensure_space(bytes);
}

Result<int64_t> Store::room_above_floor() {
  PackStore& packs = parts_->backing.packs;
  const Capacity disk = packs.costs().evicts ? kUnlimited : TRY(packs.capacity());
  // The collector removes freed packs early once the disk is below its floor.
  const uint64_t freed = disk.total_bytes < kUnlimited.total_bytes
                             ? TRY(retired_totals(parts_->backing.engine, Retired::freed)).bytes
                             : 0;
  return static_cast<int64_t>(disk.available_bytes + parts_->backing.spool.bytes() + freed) -
         static_cast<int64_t>(disk.floor() + parts_->buffer.promised_bytes());
}

Result<uint64_t> Store::used_bytes() {
  const uint64_t promised = parts_->buffer.promised_bytes();
  const PackTotals packs = TRY(inspector()->pack_totals());
  return promised + packs.bytes - packs.dead_bytes;
}

void Store::expect_syncs() { parts_->spooler.expect_syncs(); }

void Store::trim_spool() { parts_->trim_spool(); }
void Store::wake_collector() { parts_->collection.wake(); }

Result<Collected> Store::collect(bool dry_run, Progress& progress) {
  return dry_run ? parts_->collector.simulate() : parts_->collect(progress);
}

Status Store::collect_routinely(Progress& progress) {
  TRY(parts_->collector.collect_routinely(progress));
  return {};
}

Result<uint64_t> Store::remove_retired(Progress& progress) {
  const uint64_t freed =
      TRY(parts_->collector.give_up_retired(Retired::freed, UINT64_MAX, progress));
  return freed + TRY(parts_->collector.give_up_retired(Retired::set_aside, UINT64_MAX, progress));
}

Activity Store::activity() const {
  return {.buffer_size = parts_->buffer.size(),
          .buffered_bytes = parts_->buffer_memory->bytes_in_use(),
          .packing_bytes = parts_->packer.unrecorded_bytes(),
          .spooled_bytes = parts_->backing.spool.bytes(),
          .written_bytes = parts_->backing.load.written_bytes(),
          .read_bytes = parts_->backing.load.read_bytes(),
          .writers_waited_seconds = parts_->buffer.waited_seconds(),
          .ingested_bytes = parts_->ingest.ingested_bytes(),
          .duplicate_bytes = parts_->ingest.duplicate_bytes(),
          .compression_saved_bytes = parts_->ingest.compression_saved_bytes(),
          .delta_saved_bytes = parts_->delta_saved_bytes,
          .cache_hits = parts_->cache.hits(),
          .cache_misses = parts_->cache.misses(),
          .damaged_reads = parts_->loader.damaged_reads(),
          .damaged_chunks = parts_->loader.damaged_chunks(),
          .mended_packs = parts_->loader.mender().mended_packs()};
}

std::unique_ptr<Inspector> Store::inspector() {
  return make_inspector(parts_->backing, parts_->loader, parts_->inspected);
}

}  // namespace ckptfs::store
