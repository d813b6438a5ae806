#include "outbox.h"

#include <map>
#include <set>

#include "ckptfs/kv/id_allocator.h"
#include "ckptfs/kv/tables.h"
#include "ckptfs/kv/write_filter.h"
#include "ckptfs/store/packs.h"

namespace ckptfs::remote {
namespace {

using kv::Table;

std::string shipped_key() { return key_in(Table::shipping).raw("shipped").take(); }
std::string last_key() { return key_in(Table::shipping).raw("last").take(); }
std::string commit_key(uint64_t number) { return key_in(Table::outbox).fixed64(number).take(); }

Failure damaged() { return fail(Errc::corrupt, "the record of what has been uploaded is damaged"); }

class Recorder final : public kv::WriteFilter {
 public:
  using WriteFilter::WriteFilter;

  void put(std::string key, std::string value) override {
    if (const std::optional<PackId> pack = pack_of(key)) {
      const auto old = below().get(key);
      if (!old) outcome_ = Failure(old.error());
      if (old && !*old) commit_.new_packs.push_back({*pack});
    }
    if (const std::optional<PackId> pack = store::retired_pack_of(key)) retired_.insert(*pack);
    writes_[key] = value;
    below().put(std::move(key), std::move(value));
  }

  void remove(std::string key) override {
    if (const std::optional<PackId> pack = pack_of(key)) commit_.freed_packs.push_back(*pack);
    writes_[key].reset();
    below().remove(std::move(key));
  }

  // Not forwarded, so that the counter's write is recorded too.
  Result<uint64_t> new_id(std::string_view counter) override {
    return kv::IdAllocator::skip(*this, counter, 1);
  }

  Result<Commit> finish() {
    TRY(outcome_);
    commit_.time = wall_time();
    // A retired pack stays in the bucket, and is freed again when it falls due.
    std::erase_if(commit_.freed_packs, [this](PackId id) { return retired_.contains(id); });
    for (auto& [key, value] : writes_) commit_.writes.emplace_back(key, std::move(value));
    return std::move(commit_);
  }

 private:
  static std::optional<PackId> pack_of(std::string_view key) {
    if (!key.starts_with(static_cast<char>(Table::pack))) return std::nullopt;
    return PackId{kv::fields_of(key).fixed64()};
  }

  std::map<std::string, std::optional<std::string>> writes_;
  std::set<PackId> retired_;
  Commit commit_;
  Status outcome_;
};

}  // namespace

void save_shipped(kv::Transaction& transaction, Shipped shipped) {
  transaction.put(
      shipped_key(),
      WireWriter().varint(shipped.segment).varint(shipped.commit).fixed64(shipped.link).take());
}

Result<Shipped> load_shipped(kv::Reader& reader) {
  const std::string value = TRY(reader.get(shipped_key())).value_or("");
  WireReader in(value);
  const Shipped shipped{in.varint(), in.varint(), in.fixed64()};
  if (!in.finished()) return damaged();
  return shipped;
}

bool is_local(std::string_view key) {
  return key.starts_with(static_cast<char>(Table::shipping)) ||
         key.starts_with(static_cast<char>(Table::outbox));
}

Result<Commit> record(kv::Transaction& transaction, const kv::Engine::Body& body) {
  Recorder recorder(transaction);
  TRY(body(recorder));
  return recorder.finish();
}

Status Outbox::open() {
  const Shipped shipped = TRY(load_shipped(below_));
  {
    Lock lock(mutex_);
    shipped_ = shipped;
  }
  for (uint64_t number = shipped.commit + 1, last = TRY(last_commit()); number <= last; ++number) {
    const std::string encoded = TRY(commit(number)).value_or("");
    bytes_ += encoded.size();
    const Commit found = TRY(decode_commit(encoded));
    track(found, number);
    listener_(found);
  }
  return {};
}

Status Outbox::transact(const Body& body) {
  Commit commit;
  size_t size = 0;
  TRY(below_.transact([&](kv::Transaction& transaction) -> Status {
    commit = TRY(record(transaction, body));
    if (commit.writes.empty()) return {};
    for (NewPack& pack : commit.new_packs) pack.hash = hash_of_(pack.id);
    const uint64_t number = TRY(read_number(transaction, last_key())) + 1;
    std::string encoded = encode_commit(commit);
    size = encoded.size();
    if (size > kMaxObjectSize / 2) return fail(Errc::io, "a commit is too large for the bucket");
    transaction.put(last_key(), WireWriter().varint(number).take());
    transaction.put(commit_key(number), std::move(encoded));
    track(commit, number);  // Before its writes can be read.
    return {};
  }));
  if (commit.writes.empty()) return {};
  bytes_ += size;
  listener_(commit);
  return {};
}

Result<std::optional<std::string>> Outbox::commit(uint64_t number) {
  return below_.get(commit_key(number));
}

Status Outbox::mark_shipped(const Segment& segment) {
  const Items& commits = segment.commits;
  const Shipped before = shipped();
  const Shipped now{before.segment + 1, before.commit + commits.size(), segment.link()};
  TRY(below_.transact([&](kv::Transaction& transaction) -> Status {
    for (uint64_t at = before.commit + 1; at <= now.commit; ++at)
      transaction.remove(commit_key(at));
    save_shipped(transaction, now);
    return {};
  }));
  for (const std::string& commit : commits) bytes_ -= commit.size();
  Lock lock(mutex_);
  shipped_ = now;
  std::erase_if(last_writes_, [&](const auto& write) { return write.second <= now.commit; });
  return {};
}

void Outbox::track(const Commit& commit, uint64_t number) {
  Lock lock(mutex_);
  for (const auto& [key, value] : commit.writes) {
    if (key.starts_with(static_cast<char>(Table::inode)) ||
        key.starts_with(static_cast<char>(Table::directory_entry)))
      last_writes_[fast_hash(bytes_of(key))] = number;
  }
  if (last_writes_.size() <= kMaxTrackedKeys) return;
  last_writes_.clear();
  last_untracked_ = number;
}

kv::UploadPosition Outbox::position_of(const std::vector<std::string>& keys) const {
  Lock lock(mutex_);
  uint64_t needed = last_untracked_;
  for (const std::string& key : keys) {
    if (const auto found = last_writes_.find(fast_hash(bytes_of(key))); found != last_writes_.end())
      needed = std::max(needed, found->second);
  }
  return {needed, shipped_.commit};
}

Result<uint64_t> Outbox::last_commit() { return read_number(below_, last_key()); }

Shipped Outbox::shipped() const {
  Lock lock(mutex_);
  return shipped_;
}

}  // namespace ckptfs::remote
