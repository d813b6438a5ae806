#pragma once

#include "ckptfs/base/clock.h"
#include "ckptfs/base/ids.h"
#include "ckptfs/blob/bucket.h"
#include "ckptfs/kv/engine.h"

// The metadata's format in the bucket: a log of commits in segments, and metadata snapshots that
// allow old segments to be removed. docs/internals/format.md has the bytes.
namespace ckptfs::remote {

constexpr const char* kLogFolder = "log/";
constexpr const char* kSnapshotFolder = "images/";
constexpr const char* kPartFolder = "parts/";
constexpr const char* kPackFolder = "packs/";
constexpr const char* kHeartbeatName = "heartbeat";

// A segment, or a part of a metadata snapshot, is closed once it reaches this size.
constexpr size_t kObjectSize = 8 * kMiB;
constexpr size_t kMaxObjectSize = kGiB;

struct NewPack {
  PackId id;
  uint64_t hash = 0;  // Computed while writing, so that local corruption is not uploaded.
};

// Extends a pack's running hash, which starts at 0, by more whole blocks.
uint64_t extend_pack_hash(uint64_t hash, Bytes more);

struct Commit {
  Timestamp time;
  std::vector<NewPack> new_packs;   // Uploaded before the commit is.
  std::vector<PackId> freed_packs;  // Removed from the bucket after the commit.
  std::vector<std::pair<std::string, std::optional<std::string>>> writes;

  void apply(kv::Transaction& transaction) const;
};

std::string encode_commit(const Commit& commit);
Result<Commit> decode_commit(std::string_view bytes);

// A copy of the database, read while it was changing. It becomes consistent once the log has been
// replayed from after the segment that it is named for, up to `through` at least.
struct MetadataSnapshot {
  Timestamp time;
  std::string id;  // Unique to this attempt; used in the names of its parts.
  uint64_t parts = 0;
  uint64_t bytes = 0;
  uint64_t through = 0;
  uint64_t through_link = 0;  // Detects a log that has forked since.
};

std::string encode_snapshot(const MetadataSnapshot& snapshot);
Result<MetadataSnapshot> decode_snapshot(std::string_view bytes);

std::string numbered(const char* folder, uint64_t number);
std::string part_name(uint64_t segment, const MetadataSnapshot& snapshot, uint64_t part);
std::optional<uint64_t> leading_number(std::string_view name);
Result<std::vector<uint64_t>> list_numbers(blob::Bucket& bucket, const char* folder);

// The oldest format version that may read an object. The bucket's identity cannot be rewritten, so
// this is what keeps older programs out of an upgraded store's bucket.
enum class Needs { version_1, version_2 };

// Every metadata object is a list of items, under a hash that also covers the object's name.
using Items = std::vector<std::string>;
std::string encode_items(const std::string& name, const Items& items,
                         Needs needs = Needs::version_2);
Result<Items> decode_items(const std::string& name, std::string_view bytes);
Status write_items(blob::Bucket& bucket, const std::string& name, const Items& items);
Result<Items> read_items(blob::Bucket& bucket, const std::string& name);

Result<MetadataSnapshot> read_snapshot(blob::Bucket& bucket, uint64_t segment);

// Segments form a hash chain, so that two writers' segments never pass for one log.
struct Segment {
  uint64_t previous_link = 0;
  Items commits;

  uint64_t link() const;
};

std::string encode_segment(uint64_t number, const Segment& segment, Needs needs);
Status write_segment(blob::Bucket& bucket, uint64_t number, const Segment& segment,
                     Needs needs = Needs::version_2);
Result<Segment> read_segment(blob::Bucket& bucket, uint64_t number);

// Writes the records that `keep` accepts as the parts of a new metadata snapshot.
using WriteItems = std::function<Status(const std::string& name, const Items& items)>;
Result<MetadataSnapshot> write_parts(kv::Reader& records, bool (*keep)(std::string_view key),
                                     uint64_t segment, const WriteItems& write);

// What a mounted writer says of itself every few seconds. Both times are by its own clock.
struct Beat {
  Timestamp time;
  std::string host;
  std::string purpose;      // Finishes "it has it ...".
  uint64_t segment = 0;     // The last one that it has shipped.
  Timestamp shipped_until;  // The log up to that segment has every earlier change.
};

std::string encode_beat(const Beat& beat);
Result<Beat> decode_beat(std::string_view bytes);
Status write_beat(blob::Bucket& bucket, const Beat& beat);
// None if there is no heartbeat, or only a damaged one.
Result<std::optional<Beat>> read_beat(blob::Bucket& bucket);

// Whether the bucket's pack of that name is `pack`.
Result<bool> holds_pack(blob::Bucket& bucket, const std::string& name, Bytes pack);

}  // namespace ckptfs::remote
