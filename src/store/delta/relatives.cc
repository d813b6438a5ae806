// The delta encoder's work on files that are related by what they hold.

#include <algorithm>
#include <map>

#include "delta_encoder.h"

namespace ckptfs::store {
namespace {

constexpr size_t kMostTensorsMatched = 4096;
constexpr size_t kMostTensorsIndexed = 128;
// Across a whole store, a feature needs this many peaks to be rare.
constexpr size_t kRunsPerFeature = 5;
constexpr size_t kSlicesSampled = 32;
// A pass over a file is worth this share of what it reads.
constexpr uint64_t kLeastGain = 64;

// One file's sketches, each kind read when it is first wanted.
class Sketches {
 public:
  Status put_into(FileMap& map, Places places) {
    if (!read_.contains(places))
      read_[places] = TRY(sketches_of(*map.bytes, map.tensors, kMostTensorsMatched, places));
    map.sketches = read_[places];
    return {};
  }

 private:
  std::map<Places, std::vector<Sketch>> read_;
};

bool are_split_alike(const FileMap& one, const FileMap& other) {
  const std::vector<const Sketch*> alike = most_alike(one.sketches, other.sketches);
  bool has_match = false;
  for (size_t i = 0; i < alike.size(); ++i) {
    if (alike[i] == nullptr) continue;
    if (one.tensors[one.sketches[i].tensor].size != other.tensors[alike[i]->tensor].size)
      return false;
    has_match = true;
  }
  return has_match;
}

Status add_sketches(FileMap& one, Sketches& its, FileMap& other, Sketches& others) {
  for (const Places places : {Places::start, Places::eighths}) {
    TRY(its.put_into(one, places));
    TRY(others.put_into(other, places));
    if (are_split_alike(one, other)) break;
  }
  return {};
}

}  // namespace

Result<bool> DeltaEncoder::is_mostly_whole(const ContentPtr& content) const {
  const uint64_t step = content->size() / kSlicesSampled + 1;
  size_t samples = 0, deltas = 0;
  TRY(for_each_slice(content, [&](const Digest& digest, const Extent& slice) -> Status {
    const size_t count = (slice.end() + step / 2) / step - (slice.offset + step / 2) / step;
    samples += count;
    if (count > 0 && TRY(load_chunk(backing_.engine, digest)).form.delta) deltas += count;
    return {};
  }));
  return deltas <= samples / 4;
}

Result<std::vector<Features>> DeltaEncoder::features_of(const SavedFile& file, Pace pace,
                                                        Progress& progress) {
  Lock lock(mutex_);
  TRY(wait_for_turn(pace, progress));
  std::vector<Features> features;
  if (!TRY(is_at_hand(file.content))) return features;
  const FileMap map = TRY(map_of(file));
  for (const Sketch& sketch :
       TRY(sketches_of(*map.bytes, map.tensors, kMostTensorsIndexed, Places::eighths))) {
    features.push_back({{sketch.feature(0, kRunsPerFeature), sketch.feature(1, kRunsPerFeature)},
                        sketch.offset == map.tensors[sketch.tensor].offset});
  }
  return features;
}

Result<uint64_t> DeltaEncoder::encode_relatives(const RelativesJob& job, Pace pace,
                                                Progress& progress) {
  struct Tried {
    const RelativesJob::Relative* relative;
    Sketches sketches;
    uint64_t gain = 0;
  };
  Lock lock(mutex_);
  Sketches own_sketches;
  FileMap own = TRY(map_of(job.file));
  const std::unordered_set<Digest> spared = TRY(chunks_of(job.spared));

  // Returns the bytes that deltas of one file against the other save, or would.
  const auto pair = [&](Tried& one, bool own_is_base, bool for_real)
                        REQUIRES(mutex_) -> Result<uint64_t> {
    TRY(wait_for_turn(pace, progress));
    FileMap other = TRY(map_of(one.relative->file));
    TRY(add_sketches(own, own_sketches, other, one.sketches));
    const FileMap& target = own_is_base ? other : own;
    const FileMap& base = own_is_base ? own : other;
    std::vector<Match> matches = match_chunks(target, base);
    std::erase_if(matches, [&](const Match& match) { return spared.contains(match.slice.digest); });
    const Trial trial = TRY(try_deltas(backing_.engine, target, base, matches));
    if (!for_real) return trial.saved_bytes;
    if (trial.saved_bytes <= trial.matched_bytes / kLeastGain || !TRY(gains_enough(matches, trial)))
      return 0;
    return make_deltas(matches, {target.content->id(), base.content->id()}, pace, progress);
  };
  // One damaged relative does not keep the others from being used.
  const auto unless_damaged = [](const Result<uint64_t>& saved) {
    return saved.is(Errc::corrupt) ? 0 : saved;
  };

  std::vector<Tried> all;
  for (const RelativesJob::Relative& relative : job.relatives) {
    if (!TRY(is_at_hand(relative.file.content))) continue;
    all.push_back({&relative});
    if (relative.may_be_base) all.back().gain = TRY(unless_damaged(pair(all.back(), false, false)));
  }
  std::ranges::stable_sort(all, std::greater(), &Tried::gain);
  uint64_t saved_bytes = 0;
  // More than one base helps where the shards differ.
  for (Tried& one : all)
    saved_bytes += one.gain > 0 ? TRY(unless_damaged(pair(one, false, true))) : 0;
  // A base may come after its fine-tunes, and is nearer to each than they are to each other.
  for (Tried& one : all)
    saved_bytes += one.relative->may_depend ? TRY(unless_damaged(pair(one, true, true))) : 0;
  return saved_bytes;
}

}  // namespace ckptfs::store
