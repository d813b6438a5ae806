#include "reducer.h"

#include <algorithm>

#include "ckptfs/base/log.h"
#include "recut.h"
#include "trial.h"

namespace ckptfs::store {
namespace {

// Old forms give their space back after this many bytes of new ones, so little has to be free.
constexpr uint64_t kBatchBytes = 512 * kMiB;
constexpr uint64_t kMinRoom = 64 * kMiB;

// While files are in use, a chunk is done after each such pause. Logs trickle in more slowly.
constexpr std::chrono::milliseconds kPause{500};
constexpr uint64_t kBusyBytes = 256 * kKiB;

unsigned worker_count() { return std::clamp(usable_cores() / 4, 2U, 8U); }

}  // namespace

Reducer::Reducer(const Backing& backing, const DraftServices& services, Pins& pins, Packer& packer,
                 ChunkLoader& loader, Collector& collector)
    : backing_(backing),
      others_traffic_(services.traffic),
      services_{services.buffer, services.ingest, services.contents,
                services.cache,  services.health, own_traffic_},
      collector_(collector),
      rewriter_(backing, pins, packer, loader),
      workers_("ckptfs-delta", worker_count(), ThreadPool::Priority::lowest) {}

Result<uint64_t> Reducer::reduce(std::span<const SavedFile> candidates, const SavedFile& newer,
                                 Pace pace, Progress& progress) {
  Lock lock(mutex_);
  FileMap new_map = TRY(FileMap::of(services_, newer));
  const SavedFile* older = nullptr;
  FileMap old_map;
  Trial best;
  for (const SavedFile& candidate : candidates) {
    TRY(wait_for_turn(pace, progress));
    Result<FileMap> map = FileMap::of(services_, candidate);
    if (map.is(Errc::corrupt)) continue;
    TRY(map);
    const Trial trial = TRY(try_deltas(backing_.engine, *map, new_map));
    if (trial.saved_bytes <= best.saved_bytes) continue;
    older = &candidate;
    old_map = std::move(*map);
    best = trial;
  }
  if (older == nullptr) return 0;

  if (best.wants_new_cuts) {
    for (const auto& [file, map] : {std::pair(&newer, &new_map), std::pair(older, &old_map)}) {
      // Its old chunks stay until all the new ones are there.
      if (TRY(services_.buffer.capacity()).available_bytes < file->content->size() + kMinRoom) {
        return fail(Errc::no_space, "the store's disk has no room for making deltas");
      }
      TRY(recut(services_, *map, [&]() REQUIRES(mutex_) { return wait_for_turn(pace, progress); }));
      *map = FileMap();
      *map = TRY(FileMap::of(services_, {TRY(services_.contents.open(file->content->id())),
                                         file->index, file->shard}));
    }
  }
  return make_deltas(old_map, new_map, pace, progress);
}

Result<uint64_t> Reducer::make_deltas(const FileMap& older, const FileMap& newer, Pace pace,
                                      Progress& progress) {
  const std::vector<Match> matches = match_chunks(older, newer);
  for (const Match& match : matches) progress.total_bytes += match.slice.length;
  std::atomic<uint64_t> saved_bytes = 0;
  const auto convert = [&](const Match& match) {
    const auto saved = rewriter_.make_delta(match.slice.digest, match.base, match.alignment);
    if (!saved) log::warning("cannot make a delta: {}", saved.error().message);
    saved_bytes += saved.value_or(0);
    progress.done_bytes += match.slice.length;
  };

  for (auto next = matches.begin(); next != matches.end();) {
    if (!TRY(has_room())) return fail(Errc::no_space, "the store's disk has no room for deltas");
    Status turn;
    {
      const Collector::Pause no_repacking(collector_);
      while (next != matches.end() && rewriter_.written_bytes() < kBatchBytes &&
             has_room().value_or(false) && (turn = wait_for_turn(pace, progress))) {
        workers_.wait_until_at_most(worker_count());
        workers_.submit([&convert, match = next++] { convert(*match); });
      }
      workers_.wait_until_at_most(0);
      TRY(rewriter_.finish());
    }
    TRY(turn);
    if (next != matches.end()) TRY(collector_.collect_routinely(progress));
  }
  return saved_bytes.load();
}

Status Reducer::wait_for_turn(Pace pace, Progress& progress) {
  // Long enough for a chunk of our own to leave the workers.
  if (pace == Pace::yielding) services_.ingest.wait_until_idle(after(kPause / 25));
  const uint64_t traffic = others_traffic_;
  const bool busy =
      traffic - std::exchange(traffic_seen_, traffic) >= kBusyBytes || !services_.ingest.is_idle();
  if (pace == Pace::yielding && busy) {
    constexpr int kSteps = 10;
    for (int step = 0; step < kSteps && !progress.cancelled; ++step) {
      std::this_thread::sleep_for(kPause / kSteps);
    }
  }
  TRY(backing_.health.check());
  return progress.keep_going();
}

Result<bool> Reducer::has_room() {
  return TRY(services_.buffer.capacity()).available_bytes >= kMinRoom;
}

}  // namespace ckptfs::store
