#pragma once

#include "ckptfs/base/clock.h"
#include "ckptfs/base/ids.h"
#include "ckptfs/blob/bucket.h"
#include "ckptfs/kv/engine.h"

// The metadata as the bucket has it: a log of commits in segments, and snapshots that let its start
// be cut off. docs/internals/format.md has the bytes.
namespace ckptfs::remote {

constexpr const char* kLogFolder = "log/";
constexpr const char* kSnapshotFolder = "images/";
constexpr const char* kPartFolder = "parts/";
constexpr const char* kPackFolder = "packs/";

// A segment or a snapshot's part takes no further commit or record once it has this many bytes.
constexpr size_t kObjectSize = 8 * kMiB;
constexpr size_t kMaxObjectSize = kGiB;

struct NewPack {
  PackId id;
  uint64_t hash = 0;  // As it was written, so that rot on the way is not taken for it.
};

// A pack's hash after some more of its bytes, in whole blocks. It starts at 0.
uint64_t extend_pack_hash(uint64_t hash, Bytes more);

struct Commit {
  Timestamp time;
  std::vector<NewPack> new_packs;   // In the bucket before the commit is.
  std::vector<PackId> freed_packs;  // They leave it afterwards.
  std::vector<std::pair<std::string, std::optional<std::string>>> writes;

  void apply(kv::Transaction& transaction) const;
};

std::string encode_commit(const Commit& commit);
Result<Commit> decode_commit(std::string_view bytes);

// The database, read while it changed. It is exact once the segments after the one that it is
// named for have been applied, up to `through` at least.
struct MetadataSnapshot {
  Timestamp time;
  std::string id;  // Of this attempt, in the names of its parts.
  uint64_t parts = 0;
  uint64_t bytes = 0;
  uint64_t through = 0;
  uint64_t through_link = 0;  // So that it is never used with a log that has forked since.
};

std::string encode_snapshot(const MetadataSnapshot& snapshot);
Result<MetadataSnapshot> decode_snapshot(std::string_view bytes);

std::string numbered(const char* folder, uint64_t number);
std::string part_name(uint64_t segment, const MetadataSnapshot& snapshot, uint64_t part);
std::optional<uint64_t> leading_number(std::string_view name);
Result<std::vector<uint64_t>> list_numbers(blob::Bucket& bucket, const char* folder);

// The oldest format version that may read an object. A identity cannot be rewritten, so this is
// what keeps older programs from the bucket of an upgraded store.
enum class Needs { version_1, version_2 };

// Each of these objects is a list of items, under a hash that also covers its name.
using Items = std::vector<std::string>;
std::string encode_items(const std::string& name, const Items& items,
                         Needs needs = Needs::version_2);
Result<Items> decode_items(const std::string& name, std::string_view bytes);
Status write_items(blob::Bucket& bucket, const std::string& name, const Items& items);
Result<Items> read_items(blob::Bucket& bucket, const std::string& name);

Result<MetadataSnapshot> read_snapshot(blob::Bucket& bucket, uint64_t segment);

// Each names the one before it by its link, so that two writers' segments never pass for one log.
struct Segment {
  uint64_t previous_link = 0;
  Items commits;

  uint64_t link() const;
};

Status write_segment(blob::Bucket& bucket, uint64_t number, const Segment& segment,
                     Needs needs = Needs::version_2);
Result<Segment> read_segment(blob::Bucket& bucket, uint64_t number);

// Whether the pack of that name in the bucket is this one.
Result<bool> holds_pack(blob::Bucket& bucket, const std::string& name, Bytes pack);

}  // namespace ckptfs::remote
