#include "shipper.h"

#include "takeover.h"

namespace ckptfs::remote {
namespace {

constexpr std::chrono::milliseconds kStep{5};

}  // namespace

Shipper::Shipper(Outbox& outbox, Uploader& uploader, MetadataSnapshotter& snapshotter,
                 Connection& connection, RetryLoop& retries, std::chrono::milliseconds linger)
    : outbox_(outbox),
      uploader_(uploader),
      snapshotter_(snapshotter),
      connection_(connection),
      retries_(retries),
      linger_(linger) {}

void Shipper::start() {
  finished_ = outbox_.shipped().commit;
  task_.wake();
  task_.start();
}

Status Shipper::ship_backlog() {
  while (has_backlog() && linger() && retries_.retry([this] { return ship_segment(); })) {
  }
  return {};
}

void Shipper::hurry_up_to(uint64_t commit) {
  for (uint64_t old = awaited_; old < commit && !awaited_.compare_exchange_weak(old, commit);) {
  }
}

bool Shipper::has_backlog() { return outbox_.last_commit().value_or(UINT64_MAX) > finished_; }

// Each segment costs two requests, so commits are gathered.
bool Shipper::linger() {
  const Deadline deadline = after(linger_);
  do {
    if (!connection_.stop().sleep(kStep)) return false;
  } while (now() < deadline && !(awaited_ > finished_ && uploader_.is_idle()));
  return true;
}

Status Shipper::ship_segment() {
  Segment segment{outbox_.shipped().link, TRY(ready_commits())};
  if (segment.commits.empty()) return {};
  const uint64_t number = outbox_.shipped().segment + 1;
  const Status written = write_segment(connection_.bucket(), number, segment);
  if (!written.is(Errc::exists)) TRY(written);
  const uint64_t newest_snapshot = TRY(newest_snapshot_before(number));
  {
    Lock lock(log_mutex_);
    if (!written) segment = TRY(own_segment(number));
    TRY(defend_takeover(outbox_, connection_.bucket()));
    TRY(outbox_.mark_shipped(segment));
  }
  uint64_t bytes = 0;
  for (const std::string& encoded : segment.commits) {
    const Commit commit = TRY(decode_commit(encoded));
    for (const NewPack& pack : commit.new_packs) uploader_.release(pack.id);
    for (const PackId id : commit.freed_packs) uploader_.remove(id);
    bytes += encoded.size();
  }
  snapshotter_.consider(newest_snapshot, bytes);
  finished_ = outbox_.shipped().commit;
  return {};
}

Result<Items> Shipper::ready_commits() {
  Items commits;
  for (size_t bytes = 0; bytes < kObjectSize;) {
    std::optional<std::string> next = TRY(outbox_.commit(finished_ + commits.size() + 1));
    if (!next) break;
    for (const NewPack& pack : TRY(decode_commit(*next)).new_packs) {
      if (!uploader_.has_uploaded(pack.id)) return commits;
    }
    bytes += next->size();
    commits.push_back(std::move(*next));
  }
  return commits;
}

// The segment already exists. It is ours, from a try whose reply was lost, only if it matches our
// next commits byte for byte; their timestamps make them unique.
Result<Segment> Shipper::own_segment(uint64_t number) {
  Segment segment = TRY(read_segment(connection_.bucket(), number));
  Shipped at = outbox_.shipped();
  if (segment.previous_link != at.link) return retries_.fence();
  for (const std::string& commit : segment.commits) {
    if (TRY(outbox_.commit(++at.commit)) != commit) return retries_.fence();
  }
  return segment;
}

// Also detects fencing: a newer writer's metadata snapshot may have freed this segment's name.
Result<uint64_t> Shipper::newest_snapshot_before(uint64_t segment) {
  const std::vector<uint64_t> snapshots = TRY(list_numbers(connection_.bucket(), kSnapshotFolder));
  if (snapshots.empty()) return 0;
  if (snapshots.back() >= segment) return retries_.fence();
  return snapshots.back();
}

Status Shipper::check_not_fenced(bool thorough) {
  Lock lock(log_mutex_);
  const uint64_t segment = outbox_.shipped().segment + 1;
  if (const auto next = own_segment(segment); !next.is(Errc::not_found)) TRY(next);
  if (!thorough) return {};
  TRY(newest_snapshot_before(segment));
  return defend_takeover(outbox_, connection_.bucket());
}

}  // namespace ckptfs::remote
