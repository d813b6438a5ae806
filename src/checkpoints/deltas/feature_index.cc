#include "feature_index.h"

#include <algorithm>
#include <map>
#include <set>

#include "ckptfs/kv/tables.h"

namespace ckptfs::checkpoints {
namespace {

using kv::Table;

constexpr uint64_t kSlots = 1 << 19;
constexpr size_t kMaxSlotEntries = 24;
// A large sweep shares its features. The first files stay, since one of them is likely its base.
constexpr ptrdiff_t kMostPerFeature = 8;
constexpr size_t kFirstToStay = 2;
// Of a file: at the starts of its tensors, and inside them for where its shards begin.
constexpr size_t kFeaturesAtStarts = 16;
constexpr size_t kFeaturesInside = 28;
constexpr size_t kSlotsPerTransaction = 512;

std::string slot_key(uint64_t feature) {
  return key_in(Table::feature).fixed64(feature % kSlots).take();
}
uint32_t tag_of(uint64_t feature) { return static_cast<uint32_t>(feature >> 32); }

// The index is only a hint, so a damaged slot is an empty one.
Result<std::vector<IndexEntry>> load_slot(kv::Reader& reader, const std::string& key,
                                          const IsGone& is_gone) {
  std::vector<IndexEntry> entries =
      decode_slot(TRY(reader.get(key)).value_or("")).value_or(std::vector<IndexEntry>());
  std::erase_if(entries, [&](const IndexEntry& entry) { return is_gone(entry.file); });
  return entries;
}

void add_to_slot(std::vector<IndexEntry>& entries, const IndexEntry& added) {
  std::erase_if(entries, [&](auto& one) {
    return one.tag == added.tag && one.file.content == added.file.content;
  });
  if (std::ranges::count(entries, added.tag, &IndexEntry::tag) >= kMostPerFeature) {
    size_t seen = 0;
    entries.erase(std::ranges::find_if(
        entries, [&](auto& one) { return one.tag == added.tag && ++seen > kFirstToStay; }));
  }
  if (entries.size() >= kMaxSlotEntries) entries.erase(entries.begin());
  entries.push_back(added);
}

std::set<uint64_t> choose(std::span<const store::Features> features) {
  constexpr size_t kPlacesInside = 7;
  std::vector<store::Features> at_starts, inside;
  for (const store::Features& one : features) (one.is_at_start ? at_starts : inside).push_back(one);
  std::set<uint64_t> chosen;
  for (size_t k = 0; k < kFeaturesAtStarts && !at_starts.empty(); ++k)
    chosen.insert(at_starts[k * at_starts.size() / kFeaturesAtStarts].hashes[k % 2]);
  for (size_t k = 0; k < kFeaturesInside && !inside.empty(); ++k) {
    const size_t tensor = round_down(k * inside.size() / kFeaturesInside, kPlacesInside);
    chosen.insert(inside[(tensor + k % kPlacesInside) % inside.size()].hashes[k % 2]);
  }
  return chosen;
}

// Returns the last key that it looked at, or nothing at the end of the table.
Result<std::string> tidy_slots(kv::Engine& engine, const std::string& after, size_t count,
                               const IsGone& is_gone) {
  kv::Range range = all_of(Table::feature);
  if (!after.empty()) range.start_after(after);
  const std::vector<kv::Row> rows = TRY(engine.scan(range, count));
  TRY(engine.transact([&](kv::Transaction& transaction) -> Status {
    for (const kv::Row& row : rows) {
      const std::string left = encode_slot(TRY(load_slot(transaction, row.key, is_gone)));
      if (left != row.value)
        left.empty() ? transaction.remove(row.key) : transaction.put(row.key, left);
    }
    return {};
  }));
  return rows.size() < count ? "" : rows.back().key;
}

}  // namespace

Result<std::vector<IndexEntry>> decode_slot(std::string_view value) {
  std::vector<IndexEntry> entries;
  WireReader in(value);
  if (in.varint() != 0) in.reject();
  for (uint64_t left = in.varint(); left > 0 && in.ok(); --left)
    entries.push_back({in.varint32(), {in.fixed64(), {in.varint()}}});
  if (!in.finished()) return fail(Errc::corrupt, "a slot of the index of features is damaged");
  return entries;
}

std::string encode_slot(std::span<const IndexEntry> entries) {
  if (entries.empty()) return "";
  WireWriter out;
  out.varint(0).varint(entries.size());
  for (const auto& [tag, file] : entries)
    out.varint(tag).fixed64(file.series).varint(file.content.value);
  return out.take();
}

Result<std::vector<SeriesKey>> find_relatives(kv::Engine& engine,
                                              std::span<const store::Features> features,
                                              const IsGone& is_gone) {
  struct Votes {
    SeriesKey file;
    size_t as_first = 0;  // So that each shard of a base is found, among however many fine-tunes.
    size_t all = 0;
  };
  std::map<ContentId, Votes> votes;
  for (const store::Features& of_a_place : features) {
    for (const uint64_t feature : of_a_place.hashes) {
      const std::optional<std::string> slot = TRY(engine.get(slot_key(feature)));
      bool is_first = true;
      for (const IndexEntry& entry :
           decode_slot(slot.value_or("")).value_or(std::vector<IndexEntry>())) {
        if (entry.tag != tag_of(feature) || is_gone(entry.file)) continue;
        Votes& its = votes.try_emplace(entry.file.content, Votes{entry.file}).first->second;
        its.as_first += std::exchange(is_first, false) ? 1 : 0;
        ++its.all;
      }
    }
  }
  std::vector<Votes> ranked;
  ranked.reserve(votes.size());
  for (const auto& [content, its] : votes) ranked.push_back(its);
  std::ranges::stable_sort(ranked, std::greater(),
                           [](auto& one) { return std::pair(one.as_first, one.all); });
  std::vector<SeriesKey> found;
  for (size_t i = 0; i < std::min(ranked.size(), kMaxRelatives); ++i)
    found.push_back(ranked[i].file);
  return found;
}

Status add_to_index(kv::Engine& engine, const SeriesKey& file,
                    std::span<const store::Features> features, const IsGone& is_gone) {
  if (features.empty()) return {};
  const std::set<uint64_t> chosen = choose(features);
  TRY(engine.transact([&](kv::Transaction& transaction) -> Status {
    for (const uint64_t feature : chosen) {
      std::vector<IndexEntry> entries = TRY(load_slot(transaction, slot_key(feature), is_gone));
      add_to_slot(entries, {tag_of(feature), file});
      transaction.put(slot_key(feature), encode_slot(entries));
    }
    return {};
  }));
  // Twice as many as were added, so that those of removed files do not pile up.
  const uint64_t anywhere = fast_hash(bytes_of(std::to_string(file.content.value)));
  TRY(tidy_slots(engine, slot_key(anywhere), 2 * chosen.size(), is_gone));
  return {};
}

Status tidy_index(kv::Engine& engine, const IsGone& is_gone, Progress& progress) {
  for (std::string last;
       !(last = TRY(tidy_slots(engine, last, kSlotsPerTransaction, is_gone))).empty();)
    TRY(progress.keep_going());
  return {};
}

}  // namespace ckptfs::checkpoints
