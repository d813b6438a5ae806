#include "spooler.h"

#include <ranges>

#include "store/write/write_buffer.h"

namespace ckptfs::store {
namespace {

constexpr std::chrono::milliseconds kWorkersStalled{3};

}  // namespace

Spooler::Spooler(const Backing& backing, const BlockPool& buffer, uint64_t buffer_size,
                 Packer& packer)
    : backing_(backing),
      buffer_(buffer),
      buffer_size_(buffer_size),
      packer_(packer),
      ahead_("spooling", {},
             [this](Progress&) {
               spool_ahead();
               return Status();
             }),
      release_("unspooling", std::chrono::milliseconds(100), [this](Progress&) {
        release_durable();
        return Status();
      }) {
  ahead_.start();
  release_.start();
}

void Spooler::note(const ChunkPtr& chunk) {
  if (!backing_.spool.is_started()) return;
  const bool wants = wants_to_spool_ahead();
  Lock lock(mutex_);
  for (; !unspooled_.empty(); unspooled_.pop_front()) {
    const ChunkPtr oldest = unspooled_.front().lock();
    if (oldest && !oldest->has_location()) break;
  }
  unspooled_.push_back(chunk);
  if (wants && now() > taken_at_ + kWorkersStalled) ahead_.wake();
}

// Once the buffer fills, the writer waits for the disk, and most chunks are packed before the
// close.
bool Spooler::wants_to_spool_ahead() const {
  const uint64_t buffered = buffer_.bytes_in_use();
  return !expects_syncs_ && buffered > kLargeSave && buffered < buffer_size_ / 4 * 3;
}

void Spooler::spool_ahead() {
  while (wants_to_spool_ahead()) {
    ChunkPtr chunk;
    {
      Lock lock(mutex_);
      if (unspooled_.empty()) break;
      chunk = unspooled_.front().lock();
      unspooled_.pop_front();
      taken_at_ = now();
    }
    if (chunk && !chunk->has_location() && !spool(chunk)) break;  // The close tries again.
  }
}

Result<kv::Spool::Piece> Spooler::put(Bytes bytes) {
  // The packs need their room while the copies still take theirs.
  const uint64_t promised = std::max(buffer_.bytes_in_use() + packer_.unrecorded_bytes(),
                                     backing_.space.set_aside_bytes());
  if (TRY(backing_.space.capacity()).available_bytes <
      promised + bytes.size() + WriteBuffer::kHeadroom)
    return fail(Errc::no_space, "the disk has no room for the spool");
  return backing_.spool.put(bytes);
}

// None if the chunk is durable.
Result<std::optional<Chunk::Spooled>> Spooler::spool(const ChunkPtr& chunk) {
  return chunk->with_spooled(
      [&](std::unique_ptr<Chunk::Spooled>& spooled) -> Result<std::optional<Chunk::Spooled>> {
        if (spooled) return *spooled;
        const auto state = chunk->state();
        if (const auto* parts = std::get_if<Chunk::Parts>(&state)) {
          spooled = std::make_unique<Chunk::Spooled>(Chunk::Spooled{TRY(put(gather(*parts)))});
        } else {
          const auto& location = std::get<Chunk::Location>(state);
          const auto staged = location.awaited_pack ? packer_.find(location.digest) : std::nullopt;
          if (!staged) return std::nullopt;
          if (!staged->stored.owner) return fail(Errc::busy, "the chunk's pack has left memory");
          spooled = std::make_unique<Chunk::Spooled>(
              Chunk::Spooled{TRY(put(staged->stored.bytes)), staged->record.form.plain_size});
        }
        Lock lock(mutex_);
        spooled_.push_back(chunk);
        release_.wake();
        return *spooled;
      });
}

Status Spooler::spool(StoredContent& content, const ExtentMap& extents) {
  if (content.data_bytes() >= kLargeSave && expects_syncs_.exchange(false)) ahead_.wake();
  SpooledContent record{content.id(), content.size()};
  std::vector<kv::Spool::Hold> holds;
  // Backwards, since the workers and the copying ahead come from the other end.
  for (const auto& [offset, extent] : std::views::reverse(extents.all())) {
    auto& source =
        record.extents.emplace_back(SpooledContent::Extent{offset, extent.length}).source;
    if (const PagePtr* page = extent.page()) {
      TRY((*page)->keep());
      source = (*page)->id();
    } else if (extent.in_memory()) {
      source = std::string(text_of(extent.memory().bytes));
    } else if (const auto copy = TRY(spool(*extent.chunk()))) {
      source = SpooledContent::Slice{copy->piece.place, extent.skip, copy->plain_size,
                                     (*extent.chunk())->element()};
      if (holds.empty() || holds.back() != copy->piece.hold) holds.push_back(copy->piece.hold);
    } else {
      source = ContentRecord::ChunkSlice{TRY((*extent.chunk())->wait_for_location()).digest,
                                         extent.skip};
    }
  }
  std::ranges::reverse(record.extents);
  for (const kv::Spool::Hold& hold : holds) TRY(kv::Spool::flush(hold));
  holds.push_back(TRY(backing_.spool.append(kv::Spool::Kind::content, encode_spooled(record))));
  content.mark_spooled(std::move(holds));
  return {};
}

bool Spooler::is_durable(const Chunk& chunk) const {
  const auto state = chunk.state();
  const auto* location = std::get_if<Chunk::Location>(&state);
  return location != nullptr && !packer_.find(location->digest);
}

void Spooler::release_durable() {
  while (true) {
    ChunkPtr chunk;
    {
      Lock lock(mutex_);
      if (spooled_.empty()) return;
      chunk = spooled_.front().lock();
      if (chunk && !is_durable(*chunk)) return release_.wake();
      spooled_.pop_front();
    }
    if (chunk) chunk->with_spooled([](auto& spooled) { spooled.reset(); });
  }
}

}  // namespace ckptfs::store
