#pragma once

#include <optional>
#include <variant>
#include <vector>

#include "ckptfs/base/ids.h"
#include "ckptfs/base/wire.h"
#include "ckptfs/kv/id_allocator.h"

// The store's records in kv. docs/internals/format.md gives their bytes.
namespace ckptfs::store {

constexpr size_t kMaxChunkSize = kMiB;
constexpr size_t kMaxDependents = 64;

// How a chunk is stored in its pack. Both its record and the pack's index hold this.
struct ChunkForm {
  struct Delta {
    Digest base;
    uint32_t whole_size = 0;   // The stored size before it became a delta.
    uint64_t stored_hash = 0;  // So that it can be checked and moved without its base.

    bool operator==(const Delta&) const = default;
  };

  uint32_t plain_size = 0;
  uint64_t plain_hash = 0;  // fast_hash()
  uint32_t offset = 0;
  uint32_t stored_size = 0;
  std::optional<Delta> delta;

  std::optional<Digest> base() const { return delta ? std::optional(delta->base) : std::nullopt; }
  uint32_t whole_size() const { return delta ? delta->whole_size : stored_size; }
  bool operator==(const ChunkForm&) const = default;
};

struct ChunkRecord {
  PackId pack;
  ChunkForm form;
  uint64_t references = 0;  // From contents.
  bool damaged = false;
  std::vector<Digest> dependents;  // The deltas whose base is this chunk.

  bool lies_with(const ChunkRecord& other) const {
    return pack == other.pack && form == other.form;
  }
};

struct PackRecord {
  uint64_t size = 0;
  uint64_t chunk_bytes = 0;
  uint64_t live_bytes = 0;        // Of the chunks whose records point here.
  bool partly_reencoded = false;  // Some of its chunks have become deltas elsewhere.
  bool has_parity = false;
  bool damaged = false;  // Found so, whether parity mends it or not. It is to be rewritten.
};

struct ContentRecord {
  struct ChunkSlice {
    Digest digest;
    uint64_t skip = 0;
  };
  // The whole of another content, which holds chunk slices only.
  struct Page {
    ContentId id;
    uint64_t data_bytes = 0;
    uint64_t extent_count = 0;
  };
  struct Extent {
    uint64_t offset = 0;
    uint64_t length = 0;
    std::variant<std::string, ChunkSlice, Page> source;  // A string holds the bytes themselves.
  };

  uint64_t size = 0;
  std::vector<Extent> extents;  // In order. The gaps between them are holes.
};

struct ScrubRecord {
  Timestamp last_start;
  std::string last_key;  // Empty between passes.
};

void write_form(WireWriter& out, const ChunkForm& form);
ChunkForm read_form(WireReader& in);

std::string chunk_key(const Digest& digest);
std::string short_name(const Digest& digest);

Result<ChunkRecord> decode_chunk(std::string_view value);
Result<std::optional<ChunkRecord>> find_chunk(kv::Reader& reader, const Digest& digest);
Result<ChunkRecord> load_chunk(kv::Reader& reader, const Digest& digest);
void save_chunk(kv::Transaction& transaction, const Digest& digest, const ChunkRecord& record);

kv::IdAllocator pack_ids(kv::Engine& engine);
Result<std::optional<PackRecord>> find_pack(kv::Reader& reader, PackId id);
Result<PackRecord> load_pack(kv::Reader& reader, PackId id);
void save_pack(kv::Transaction& transaction, PackId id, const PackRecord& record);
Status for_each_pack(kv::Reader& reader,
                     const std::function<Status(PackId, const PackRecord&)>& visit);

Result<ContentRecord> decode_content(std::string_view value);
Result<ContentRecord> load_content(kv::Reader& reader, ContentId id);  // Or Errc::not_found.
void save_content(kv::Transaction& transaction, ContentId id, const ContentRecord& record);

Result<ScrubRecord> load_scrub(kv::Reader& reader);  // Or Errc::not_found.
void save_scrub(kv::Transaction& transaction, const ScrubRecord& record);

}  // namespace ckptfs::store
