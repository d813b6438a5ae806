#include "placement.h"

#include "store/model/delta_chains.h"

namespace ckptfs::store {
namespace {

class Placer {
 public:
  explicit Placer(const std::unordered_map<Digest, KnownLocations>& chunks) : chunks_(chunks) {}

  // Places the shallowest forms first, so stale deltas that name each other cannot form a cycle.
  template <class Options>
  void place_all(const Options& options_of) {
    for (size_t depth = 0; depth <= kMaxDeltaDepth; ++depth) {
      for (const auto& [digest, known] : chunks_) {
        if (placed_.contains(digest)) continue;
        for (const ChunkRecord& option : options_of(known)) {
          if (try_place(digest, option, depth)) break;
        }
      }
    }
  }

  std::unordered_map<Digest, ChunkRecord> finish() {
    for (size_t depth = kMaxDeltaDepth + 1; depth-- > 0;) {
      for (const auto& [digest, its_depth] : depths_) {
        if (its_depth != depth || chunks_.at(digest).recorded) continue;
        const ChunkRecord& record = placed_.at(digest);
        if (!record.dependents.empty()) continue;
        if (const auto base = record.form.base()) std::erase(placed_.at(*base).dependents, digest);
        placed_.erase(digest);
      }
    }
    return std::move(placed_);
  }

 private:
  bool try_place(const Digest& digest, const ChunkRecord& option, size_t depth) {
    if (const std::optional<Digest> base = option.form.base()) {
      const auto found = depths_.find(*base);
      if (found == depths_.end() || found->second + 1 != depth) return false;
      std::vector<Digest>& dependents = placed_.at(*base).dependents;
      if (dependents.size() == kMaxDependents) return false;
      dependents.push_back(digest);
    }
    placed_[digest] = {option.pack, option.form, 0, option.damaged};
    depths_[digest] = depth;
    return true;
  }

  const std::unordered_map<Digest, KnownLocations>& chunks_;
  std::unordered_map<Digest, ChunkRecord> placed_;
  std::unordered_map<Digest, size_t> depths_;
};

}  // namespace

std::unordered_map<Digest, ChunkRecord> choose_places(
    const std::unordered_map<Digest, KnownLocations>& chunks) {
  using Options = std::vector<ChunkRecord>;
  const auto sound = [](const KnownLocations& known) {
    return known.recorded && !known.recorded->damaged ? Options{*known.recorded} : Options();
  };
  Placer placer(chunks);
  placer.place_all(sound);
  placer.place_all([&](const KnownLocations& known) {
    Options options = sound(known);
    options.insert(options.end(), known.others.begin(), known.others.end());
    return options;
  });
  // A lost chunk keeps its record, so that it can be counted, and repaired by saving it again.
  placer.place_all([](const KnownLocations& known) {
    return known.recorded ? Options{*known.recorded} : Options();
  });
  placer.place_all([](const KnownLocations& known) {
    if (!known.recorded) return Options();
    ChunkRecord lost = *known.recorded;
    lost.form.delta.reset();
    lost.damaged = true;
    return Options{lost};
  });
  return placer.finish();
}

}  // namespace ckptfs::store
