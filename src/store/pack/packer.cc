#include "packer.h"

#include <algorithm>

#include "parity.h"
#include "store/model/delta_chains.h"
#include "store/model/references.h"

namespace ckptfs::store {
namespace {

// A pack goes to the disk in pieces of at least this size, so little is left when it closes.
constexpr size_t kWriteSize = 2 * kMiB;
// Bounds the transaction that records a pack, and the memory for its tiny chunks.
constexpr size_t kMaxChunksPerPack = 8192;

Result<bool> takes_over(kv::Reader& reader, const IndexEntry& entry, const ChunkRecord& old,
                        const std::optional<ChunkRecord>& replaces) {
  if (!replaces) return old.damaged || old.form.delta;
  if (!old.lies_with(*replaces)) return false;
  const std::optional<Digest> base = entry.form.base();
  return !base || base == old.form.base() || TRY(may_link(reader, {entry.digest, old}, *base));
}

}  // namespace

// Guarded by the packer's mutex until closed; its chunks' bytes never change.
struct Packer::Pack {
  struct Claim {
    Pin pin;
    std::optional<ChunkRecord> replaces;
  };

  PackId id;
  BlockPool::Block memory;
  size_t size = 0;
  size_t chunk_bytes = 0;
  bool closed = false;
  std::vector<IndexEntry> index;
  std::vector<Claim> claims;  // One for each entry of the index.

  void append(Bytes bytes) {
    copy_past_cache(memory.get() + size, bytes);
    size += bytes.size();
  }
};

Packer::Packer(const Backing& backing, kv::IdAllocator& ids, std::unique_ptr<BlockPool> memory,
               size_t packs_per_record, std::function<void()> on_recorded)
    : backing_(backing),
      ids_(ids),
      memory_(std::move(memory)),
      packs_per_record_(packs_per_record),
      on_recorded_(std::move(on_recorded)),
      writers_("ckptfs-pack", static_cast<unsigned>(memory_->capacity() / memory_->block_size())) {}

Packer::~Packer() {
  (void)finish_all();  // A failure is reported to Health.
}

Result<PackId> Packer::add(Addition addition) {
  Lock one_at_a_time(add_mutex_);
  while (true) {
    TRY(backing_.health.check());
    {
      Lock lock(mutex_);
      if (const std::optional<PackId> pack = try_add(addition)) return *pack;
      close_pack();
    }
    TRY(open_pack());
  }
}

std::optional<PackId> Packer::try_add(Addition& addition) {
  if (const auto twin = staged_.find(addition.digest);
      twin != staged_.end() && !addition.replaces) {
    return twin->second.pack->id;
  }
  if (!open_ || open_->index.size() == kMaxChunksPerPack) return std::nullopt;
  const size_t room = addition.stored.size() + max_footer_size(open_->index.size() + 1) +
                      parity_size(memory_->block_size());
  if (open_->size + room > memory_->block_size()) return std::nullopt;

  addition.form.offset = static_cast<uint32_t>(open_->size);
  open_->append(addition.stored);
  open_->chunk_bytes += addition.stored.size();
  open_->index.push_back({addition.digest, addition.form});
  open_->claims.push_back({std::move(addition.pin), addition.replaces});
  if (!addition.replaces) staged_.emplace(addition.digest, Member{open_, addition.form});
  unrecorded_bytes_ += addition.stored.size();
  if (addition.form.offset / kWriteSize != open_->size / kWriteSize) grown_.notify_all();
  return open_->id;
}

Status Packer::open_pack() {
  std::vector<BlockPool::Block> blocks;
  while ((blocks = memory_->take(1, after(std::chrono::milliseconds(100)))).empty()) {
    TRY(backing_.health.check());
  }
  auto pack = std::make_shared<Pack>();
  pack->id = {TRY(ids_.next())};
  pack->memory = std::move(blocks.front());
  pack->append(bytes_of(pack_header(pack->id)));
  Lock lock(mutex_);
  open_ = pack;
  unrecorded_.insert(pack->id);
  writing_.insert(pack->id);
  writers_.submit([this, pack] { write_out(pack); });
  return {};
}

void Packer::close_pack() {
  if (!open_) return;
  CHECK(!open_->closed && open_->claims.size() == open_->index.size());
  open_->append(bytes_of(pack_footer(open_->id, open_->size, open_->index)));
  open_->size += parity_size(open_->size);  // The pack's writer fills that in.
  open_->closed = true;
  open_.reset();
  grown_.notify_all();
}

std::optional<Packer::Staged> Packer::find(const Digest& digest) const {
  Lock lock(mutex_);
  const auto found = staged_.find(digest);
  if (found == staged_.end()) return std::nullopt;
  const auto& [pack, form] = found->second;
  if (!pack->memory) return Staged{{pack->id, form}};
  return Staged{{pack->id, form},
                {pack->memory, Bytes(pack->memory.get() + form.offset, form.stored_size)}};
}

Status Packer::finish(const std::set<PackId>& packs) {
  {
    Lock lock(mutex_);
    if (open_ && packs.contains(open_->id)) close_pack();
    for (const PackId pack : packs) {
      if (unrecorded_.contains(pack)) awaited_.insert(pack);
    }
  }
  record_due();
  Lock lock(mutex_);
  for (PackId pack : packs) {
    while (unrecorded_.contains(pack)) {
      TRY(backing_.health.check());
      recorded_.wait(mutex_);
    }
  }
  return {};
}

Status Packer::finish_all() { return finish(unrecorded()); }

std::set<PackId> Packer::unrecorded() const {
  Lock lock(mutex_);
  return unrecorded_;
}

Status Packer::write_pack(Pack& pack) {
  const auto writer = TRY(backing_.packs.put(pack.id));
  for (size_t written = 0, flushed = 0;;) {
    size_t end = 0;
    bool closed = false;
    {
      Lock lock(mutex_);
      // Sync ahead only if no other pack is in flight: their syncs already keep the disk busy.
      while (!pack.closed && pack.size < written + kWriteSize &&
             (flushed == written || writing_.size() > 1)) {
        grown_.wait(mutex_);
      }
      closed = pack.closed;
      end = closed ? pack.size : round_down(pack.size, kWriteSize);
    }
    if (end > written) {
      if (closed) write_parity({pack.memory.get(), end});
      TRY(writer->append({pack.memory.get() + written, end - written}));
      written = end;
    } else if (closed) {
      return writer->finish();
    } else {
      // Sync while idle, so that a later fsync finds little in the disk's own cache.
      TRY(writer->sync_ahead());
      flushed = written;
    }
  }
}

void Packer::write_out(const std::shared_ptr<Pack>& pack) {
  const Status status = backing_.space.until_room([&] {
    Status written = write_pack(*pack);
    // Start again from memory: after a failed write or sync, what the file holds is unknown.
    if (written.is(Errc::no_space)) (void)backing_.packs.remove(pack->id);
    return written;
  });
  if (!status) backing_.health.report(status.error());
  {
    Lock lock(mutex_);
    if (status) {  // After a failure, its chunks stay readable from memory.
      // Free the buffer now: recording waits for the rest of the batch.
      if (packs_per_record_ > 1) pack->memory.reset();
      CHECK(pack->closed && writing_.erase(pack->id) == 1);
      written_.push_back(pack);
    }
    recorded_.notify_all();
  }
  record_due();
}

std::vector<std::shared_ptr<Packer::Pack>> Packer::take_due() {
  Lock lock(mutex_);
  size_t chunks = 0;
  for (const auto& pack : written_) chunks += pack->index.size();
  const auto is_awaited = [&](PackId id) REQUIRES(mutex_) { return awaited_.contains(id); };
  const bool wanted = std::ranges::any_of(written_, is_awaited, &Pack::id) &&
                      std::ranges::none_of(writing_, is_awaited);
  if (!wanted && written_.size() < packs_per_record_ && chunks < kMaxChunksPerPack) return {};
  return std::exchange(written_, {});
}

void Packer::record_due() {
  const std::vector<std::shared_ptr<Pack>> packs = take_due();
  if (packs.empty()) return;
  const Status status = backing_.engine.transact([&](kv::Transaction& transaction) -> Status {
    for (const auto& pack : packs) TRY(record(transaction, *pack));
    return {};
  });
  if (!status) backing_.health.report(status.error());
  {
    Lock lock(mutex_);
    for (size_t done = 0; status && done < packs.size(); ++done) {
      Pack& pack = *packs[done];
      for (size_t i = 0; i < pack.index.size(); ++i) {
        if (!pack.claims[i].replaces) staged_.erase(pack.index[i].digest);
      }
      pack.claims.clear();
      unrecorded_bytes_ -= pack.chunk_bytes;
      CHECK(unrecorded_.erase(pack.id) == 1);
      awaited_.erase(pack.id);
    }
    recorded_.notify_all();
  }
  on_recorded_();
}

Status Packer::record(kv::Transaction& transaction, const Pack& pack) {
  std::vector<std::string> keys;
  keys.reserve(pack.index.size());
  for (const IndexEntry& entry : pack.index) keys.push_back(chunk_key(entry.digest));
  transaction.expect(keys);

  save_pack(transaction, pack.id,
            {.size = pack.size, .chunk_bytes = pack.chunk_bytes, .has_parity = true});
  for (size_t i = 0; i < pack.index.size(); ++i) {
    const auto& [digest, form] = pack.index[i];
    const std::optional<ChunkRecord>& replaces = pack.claims[i].replaces;
    const std::optional<ChunkRecord> old = TRY(find_chunk(transaction, digest));
    if (old && !replaces) {
      // A file is about to use the chunk, so any mark for removal is cleared.
      if (const auto unused = garbage_key(digest, *old)) transaction.put(*unused, "");
    }
    // Only another mount's collector can have freed what was to be replaced.
    if (old ? TRY(takes_over(transaction, pack.index[i], *old, replaces)) : !replaces) {
      TRY(place_chunk(transaction, digest, old, pack.id, form));
    }
  }
  return {};
}

}  // namespace ckptfs::store
