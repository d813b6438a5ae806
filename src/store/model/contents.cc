#include "contents.h"

#include <algorithm>

#include "ckptfs/kv/tables.h"
#include "references.h"

namespace ckptfs::store {
namespace {

// A batch takes no further content once it has this many extents.
constexpr size_t kBatchExtents = 8192;
constexpr size_t kMaxWaitingExtents = 65536;

bool all_placed(const ExtentMap& extents) {
  return std::all_of(extents.all().begin(), extents.all().end(), [](const auto& entry) {
    return entry.second.chunk() == nullptr || (*entry.second.chunk())->has_location();
  });
}

// Waits for the workers, and adds the packs that the content needs to `packs`.
Result<ContentRecord> record_of(uint64_t size, const ExtentMap& extents, std::set<PackId>& packs) {
  ContentRecord record{.size = size};
  for (const auto& [offset, extent] : extents.all()) {
    auto& source = record.extents.emplace_back(ContentRecord::Extent{offset, extent.length}).source;
    if (const ChunkPtr* chunk = extent.chunk()) {
      const Chunk::Location place = TRY((*chunk)->wait_for_location());
      if (place.awaited_pack) packs.insert(place.awaited_pack);
      source = ContentRecord::ChunkSlice{place.digest, extent.skip};
    } else if (const PagePtr* page = extent.page()) {
      source = ContentRecord::Page{(*page)->id(), (*page)->data_bytes(), (*page)->extent_count()};
    } else {
      source = std::string(text_of(extent.memory().bytes));
    }
  }
  return record;
}

}  // namespace

Contents::Contents(const Backing& backing, Pins& pins, Packer& packer, Ingest& ingest,
                   Spooler& spooler, std::chrono::milliseconds linger)
    : backing_(backing),
      pins_(pins),
      packer_(packer),
      ingest_(ingest),
      spooler_(spooler),
      linger_(linger),
      ids_(backing.engine, "content", 1 << 16),
      thread_(start_thread("ckptfs-content", [this] { record_forever(); })) {}

Contents::~Contents() {
  (void)drain();  // A failure is reported to Health.
  {
    Lock lock(mutex_);
    stopped_ = true;
  }
  work_.notify_all();
  thread_.join();
}

Result<PagePtr> Contents::make(uint64_t size, ExtentMap extents) {
  TRY(backing_.health.check());
  return make_as({TRY(ids_.next())}, size, std::move(extents));
}

PagePtr Contents::make_as(ContentId id, uint64_t size, ExtentMap extents) {
  const StoredContent::Summary summary{id, size, extents.data_bytes(), extents.all().size()};
  auto shared = std::make_shared<const ExtentMap>(std::move(extents));
  auto content = std::make_shared<StoredContent>(*this, summary, pins_.contents.pin(id), shared);

  Lock lock(mutex_);
  while (waiting_extents_ > kMaxWaitingExtents && !stopped_) {
    hurried_ = made_;
    work_.notify_one();
    progress_.wait(mutex_);
  }
  waiting_extents_ += summary.extent_count;
  waiting_.push_back({content, std::move(shared), ++made_, after(linger_)});
  sequences_.emplace(id, made_);
  if (waiting_.size() == 1) work_.notify_one();
  return content;
}

Result<PagePtr> Contents::open(ContentId id) {
  {
    Lock lock(mutex_);
    if (const auto found = sequences_.find(id); found != sequences_.end()) {
      return waiting_[found->second - waiting_.front().sequence].content;
    }
  }
  Pin pin = pins_.contents.pin(id);
  TRY(backing_.coordinator.protect(key_of(kv::Table::unused_content, id)));
  const ContentRecord record = TRY(load_content(backing_.engine, id));
  StoredContent::Summary summary{id, record.size, 0, record.extents.size()};
  for (const ContentRecord::Extent& extent : record.extents) {
    const auto* page = std::get_if<ContentRecord::Page>(&extent.source);
    summary.data_bytes += page != nullptr ? page->data_bytes : extent.length;
  }
  return std::make_shared<StoredContent>(*this, summary, std::move(pin));
}

Result<StoredContent::Extents> Contents::load_extents(ContentId id) {
  // Re-read after pinning: if exchange() changed the record, its old chunks may be collected.
  const std::string key = key_of(kv::Table::content, id);
  for (std::optional<std::string> record = TRY(backing_.engine.get(key)); record;) {
    StoredContent::Extents extents = TRY(pin_extents(*record));
    std::optional<std::string> again = TRY(backing_.engine.get(key));
    if (again == record) return extents;
    record = std::move(again);
  }
  return fail(Errc::corrupt, "content {} has no record", id.value);
}

StoredContent::Extents Contents::unrecorded_extents(ContentId id) {
  Lock lock(mutex_);
  const auto found = sequences_.find(id);
  if (found == sequences_.end()) return nullptr;
  return waiting_[found->second - waiting_.front().sequence].extents;
}

ChunkPtr Contents::chunk(const Digest& digest) {
  return std::make_shared<Chunk>(Chunk::Location{digest, pins_.chunks.pin(digest), {}});
}

Status Contents::exchange(ContentId first, ContentId second) {
  return backing_.engine.transact([&](kv::Transaction& transaction) -> Status {
    const ContentRecord of_first = TRY(load_content(transaction, first));
    save_content(transaction, first, TRY(load_content(transaction, second)));
    save_content(transaction, second, of_first);
    return {};
  });
}

Result<StoredContent::Extents> Contents::pin_extents(std::string_view record) {
  auto extents = std::make_shared<ExtentMap>();
  for (const auto& [offset, length, source] : TRY(decode_content(record)).extents) {
    if (const auto* slice = std::get_if<ContentRecord::ChunkSlice>(&source)) {
      extents->insert({offset, length, slice->skip, chunk(slice->digest)});
    } else if (const auto* page = std::get_if<ContentRecord::Page>(&source)) {
      const StoredContent::Summary summary{page->id, length, page->data_bytes, page->extent_count};
      Pin pin = pins_.contents.pin(page->id);
      extents->insert({offset, length, 0, std::make_shared<StoredContent>(*this, summary, pin)});
    } else {
      const Bytes bytes = bytes_of(std::get<std::string>(source));
      extents->insert(Extent::of(offset, SharedBytes::copy_of(bytes)));
    }
  }
  return extents;
}

Status Contents::keep(StoredContent& content) {
  const StoredContent::Extents extents = unrecorded_extents(content.id());
  if (!extents || (backing_.spool.is_started() && spooler_.spool(content, *extents))) return {};
  hurry(content);
  return wait_for(content.id());
}

void Contents::hurry(const StoredContent& content) {
  Lock lock(mutex_);
  const auto found = sequences_.find(content.id());
  if (found == sequences_.end()) return;
  ingest_.use_all_cores();
  hurried_ = std::max(hurried_, found->second);
  work_.notify_one();
}

Status Contents::wait_for(ContentId id) {
  Lock lock(mutex_);
  const auto found = sequences_.find(id);
  return found == sequences_.end() ? Status() : wait_for_sequence(found->second);
}

Status Contents::drain() {
  Lock lock(mutex_);
  hurried_ = made_;
  work_.notify_one();
  return wait_for_sequence(made_);
}

Status Contents::wait_for_sequence(uint64_t sequence) {
  while (recorded_ < sequence) {
    if (stopped_) return backing_.health.check();
    progress_.wait(mutex_);
  }
  return {};
}

void Contents::record_forever() {
  for (std::vector<Waiting> batch; !(batch = next_batch()).empty();) {
    if (const Status status = record(batch); !status) {
      backing_.health.report(status.error());
      break;
    }
    for (const Waiting& done : batch) done.content->mark_recorded();
    Lock lock(mutex_);
    for (const Waiting& done : batch) {
      CHECK(done.sequence == waiting_.front().sequence);
      sequences_.erase(done.content->id());
      waiting_extents_ -= done.content->extent_count();
      waiting_.pop_front();
    }
    recorded_ = batch.back().sequence;
    batch.clear();
    progress_.notify_all();
  }
  Lock lock(mutex_);
  stopped_ = true;
  progress_.notify_all();
}

std::vector<Contents::Waiting> Contents::next_batch() {
  Lock lock(mutex_);
  while (waiting_.empty() && !stopped_) work_.wait(mutex_);
  std::vector<Waiting> batch;
  if (stopped_) return batch;
  while (hurried_ <= recorded_ && work_.wait_until(mutex_, waiting_.front().due)) {
  }
  size_t extents = 0;
  for (const Waiting& next : waiting_) {
    const bool holds_up_the_first = next.sequence > hurried_ && !all_placed(*next.extents);
    if (!batch.empty() && (holds_up_the_first || extents >= kBatchExtents)) break;
    batch.push_back(next);
    extents += next.extents->all().size();
  }
  return batch;
}

Status Contents::record(const std::vector<Waiting>& batch) {
  std::set<PackId> packs;
  std::vector<ContentRecord> records;
  records.reserve(batch.size());
  for (const Waiting& next : batch) {
    records.push_back(TRY(record_of(next.content->size(), *next.extents, packs)));
  }
  TRY(packer_.finish(packs));
  return backing_.engine.transact([&](kv::Transaction& transaction) -> Status {
    for (size_t i = 0; i < batch.size(); ++i) {
      TRY(add_content(transaction, batch[i].content->id(), records[i]));
    }
    return {};
  });
}

}  // namespace ckptfs::store
