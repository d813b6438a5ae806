#include "delta_encoder.h"

#include <algorithm>

#include "ckptfs/base/log.h"
#include "recut.h"
#include "store/model/references.h"

namespace ckptfs::store {
namespace {

// Collect after writing this many bytes of deltas, so that little free space is needed.
constexpr uint64_t kBatchBytes = 512 * kMiB;
constexpr uint64_t kMinRoom = 64 * kMiB;

// While the mount is busy or no CPU is spare, pause this long before each chunk.
constexpr std::chrono::milliseconds kPause{500};

unsigned worker_count() { return std::clamp(usable_cores() / 4, 2U, 8U); }

}  // namespace

DeltaEncoder::DeltaEncoder(const Backing& backing, const FileServices& services, Pins& pins,
                           Packer& packer, ChunkLoader& loader, Collector& collector,
                           std::chrono::milliseconds batch_wait)
    : backing_(backing),

      services_{services.buffer,  services.ingest, services.contents, services.cache,
                services.headers, services.health, own_load_},
      collector_(collector),
      batch_wait_(batch_wait),
      rewriter_(backing, pins, packer, loader),
      workers_("ckptfs-delta", worker_count(), ThreadPool::Priority::lowest) {}

Result<std::unordered_set<Digest>> DeltaEncoder::chunks_of(std::span<const ContentPtr> contents) {
  std::unordered_set<Digest> chunks;
  for (const ContentPtr& content : contents) {
    if (!content) continue;
    TRY(for_each_slice(content, [&](const Digest& digest, const Extent&) -> Status {
      if (chunks.size() < FileMap::kMaxSlices) chunks.insert(digest);
      return {};
    }));
  }
  return chunks;
}

Result<bool> DeltaEncoder::is_at_hand(const ContentPtr& content) const {
  bool at_hand = true;
  if (!backing_.packs.costs().deltas_need_cached_packs) return at_hand;
  TRY(for_each_slice(content, [&](const Digest& digest, const Extent&) -> Status {
    if (!at_hand) return {};
    const ChunkRecord record = TRY(load_chunk(backing_.engine, digest));
    at_hand = backing_.packs.is_cached(record.pack, record.form.offset);
    return {};
  }));
  return at_hand;
}

Result<bool> DeltaEncoder::gains_enough(const std::vector<Match>& matches,
                                        const Trial& trial) const {
  const double least_share = backing_.packs.costs().least_file_gain;
  if (least_share == 0) return true;
  double stored_bytes = 0;
  for (const Match& match : matches) {
    stored_bytes += TRY(load_chunk(backing_.engine, match.slice.digest)).form.stored_size;
  }
  return static_cast<double>(trial.saved_bytes) >= least_share * stored_bytes;
}

Result<uint64_t> DeltaEncoder::encode_deltas(DeltaJob saves, Pace pace, Progress& progress) {
  Lock lock(mutex_);

  if (!TRY(is_at_hand(saves.newer.content))) return 0;
  FileMap new_map = TRY(map_of(saves.newer));
  SavedFile older;
  FileMap old_map;
  Trial best;
  for (const SavedFile& candidate : std::exchange(saves.candidates, {})) {
    TRY(wait_for_turn(pace, progress));
    if (!TRY(is_at_hand(candidate.content))) continue;
    Result<FileMap> map = map_of(candidate);
    if (map.is(Errc::corrupt)) continue;
    if (!map) return Failure(map.error());
    const Trial trial =
        TRY(try_deltas(backing_.engine, *map, new_map, match_chunks(*map, new_map)));
    if (trial.saved_bytes <= best.saved_bytes) continue;
    older = candidate;
    old_map = std::move(*map);
    best = trial;
  }
  if (!older.content) return 0;

  // Re-chunking needs room for both files: old chunks stay until all the new ones are stored.
  if (best.wants_new_cuts && backing_.packs.costs().recutting_pays &&
      has_room(older.content->size() + saves.newer.content->size())) {
    TRY(line_up(saves.newer, new_map, pace, progress));
    TRY(line_up(older, old_map, pace, progress));
  }
  std::vector<Match> matches = match_chunks(old_map, new_map);
  if (!TRY(gains_enough(matches, best))) return 0;
  const auto spared = TRY(chunks_of(std::array{std::exchange(saves.newest, nullptr)}));
  std::erase_if(matches, [&](const Match& match) { return spared.contains(match.slice.digest); });
  return make_deltas(matches, {older.content->id(), saves.newer.content->id()}, pace, progress);
}

Status DeltaEncoder::line_up(const SavedFile& file, FileMap& map, Pace pace, Progress& progress) {
  TRY(recut(services_, map, [&]() REQUIRES(mutex_) { return wait_for_turn(pace, progress); }));
  map = FileMap();
  // Reopen the content: an object that is already open keeps the old extents.
  map = TRY(map_of({TRY(services_.contents.open(file.content->id())), file.tensors}));
  return {};
}

Result<uint64_t> DeltaEncoder::make_deltas(const std::vector<Match>& matches,
                                           std::array<ContentId, 2> wanted_by, Pace pace,
                                           Progress& progress) {
  for (const Match& match : matches) progress.total_bytes += match.slice.length;
  std::atomic<uint64_t> saved_bytes = 0;
  std::atomic<bool> failed = false;
  const auto convert = [&](const Match& match) {
    const auto saved = rewriter_.make_delta(match.slice.digest, match.base, match.alignment);
    if (!saved) log::warning("cannot make a delta: {}", saved.error().message);
    // Skip a damaged chunk. Any other error may be transient, so fail the job for a retry.
    if (!saved && !saved.is(Errc::corrupt)) failed = true;
    saved_bytes += saved.value_or(0);
    progress.done_bytes += match.slice.length;
  };

  const auto still_wanted = [&] {
    return std::ranges::all_of(wanted_by, [&](ContentId id) {
      return content_references(backing_.engine, id).value_or(0) > 0;
    });
  };

  for (auto next = matches.begin(); next != matches.end() && still_wanted();) {
    TRY(wait_for_turn(pace, progress));
    Status turn;
    {
      const Collector::Pause no_repacking(collector_);
      do {
        workers_.wait_until_at_most(worker_count());
        workers_.submit([&convert, match = next++] { convert(*match); });
      } while (next != matches.end() && !failed && rewriter_.written_bytes() < kBatchBytes &&
               waited_ < batch_wait_ && still_wanted() && (turn = wait_for_turn(pace, progress)));
      workers_.wait_until_at_most(0);
      TRY(rewriter_.finish());
    }
    if (failed) return fail(Errc::unavailable, "some chunks could not be read or written");
    if (!turn.is(Errc::no_space)) TRY(turn);
    if (next == matches.end() && waited_ < batch_wait_) break;
    waited_ = {};
    TRY(collector_.collect_routinely(progress));
  }
  return saved_bytes.load();
}

Status DeltaEncoder::wait_for_turn(Pace pace, Progress& progress) {
  constexpr int kSteps = 10;
  for (int left = pace == Pace::yielding ? kSteps : 0;; --left) {
    TRY(backing_.health.check());
    TRY(progress.keep_going());
    if (!has_room()) return fail(Errc::no_space, "the store's disk has no room for making deltas");
    if (left == 0 || (!backing_.load.is_busy() && backing_.load.has_spare_cpu())) return {};
    progress.sleep(kPause / kSteps);
    waited_ += kPause / kSteps;
  }
}

bool DeltaEncoder::has_room(uint64_t extra) const {
  return services_.buffer.make_room(kMinRoom + extra);
}

}  // namespace ckptfs::store
