#include "metadata_snapshotter.h"

#include <algorithm>

#include "ckptfs/base/log.h"

namespace ckptfs::remote {
namespace {

// Thresholds chosen so that metadata snapshots cost no more traffic than the log, and replaying the
// log takes no longer than loading one.
constexpr uint64_t kLeastLogBytes = 64 * kMiB;
constexpr uint64_t kBytesPerRequest = 64 * kKiB;

Failure stopped() { return fail(Errc::cancelled, "the store is closing"); }

}  // namespace

MetadataSnapshotter::MetadataSnapshotter(Outbox& outbox, Connection& connection, RetryLoop& retries,
                                         uint64_t segments_per_snapshot)
    : outbox_(outbox),
      connection_(connection),
      retries_(retries),
      segments_per_snapshot_(segments_per_snapshot),
      worker_("ckptfs-snapshot", 1, ThreadPool::Priority::low) {}

void MetadataSnapshotter::consider(uint64_t newest_snapshot, uint64_t segment_bytes) {
  log_bytes_ += segment_bytes;
  if (worker_.unfinished() > 0 || !is_due(newest_snapshot)) return;
  worker_.submit([this, newest_snapshot] {
    const Status made = make(newest_snapshot);
    if (!made && !made.is(Errc::cancelled)) {
      log::warning("no snapshot of the metadata was made: {}", made.error().message);
    }
  });
}

bool MetadataSnapshotter::is_due(uint64_t newest_snapshot) const {
  const uint64_t segments =
      outbox_.shipped().segment - std::max(newest_snapshot, last_made_.load());
  return segments >= std::max(segments_per_snapshot_, snapshot_bytes_ / kBytesPerRequest) ||
         log_bytes_ >= std::max(kLeastLogBytes, snapshot_bytes_.load());
}

Status MetadataSnapshotter::make(uint64_t newest_snapshot) {
  if (snapshot_bytes_ == 0 && newest_snapshot > 0) {
    snapshot_bytes_ =
        read_snapshot(connection_.bucket(), newest_snapshot).value_or(MetadataSnapshot()).bytes;
    if (!is_due(newest_snapshot)) return {};
  }
  const uint64_t segment = outbox_.shipped().segment;
  last_made_ = segment;
  log_bytes_ = 0;
  MetadataSnapshot snapshot = TRY(write_parts(
      outbox_, [](std::string_view key) { return !is_local(key); }, segment,
      std::bind_front(&MetadataSnapshotter::write, this)));
  // The parts may include any commit so far, so publish only once all of those are shipped.
  for (const uint64_t last = TRY(outbox_.last_commit()); outbox_.shipped().commit < last;) {
    if (!connection_.stop().sleep(std::chrono::milliseconds(20))) return stopped();
  }
  const Shipped through = outbox_.shipped();
  snapshot.through = through.segment;
  snapshot.through_link = through.link;
  TRY(write(numbered(kSnapshotFolder, segment), {encode_snapshot(snapshot)}));
  snapshot_bytes_ = snapshot.bytes;
  return retries_.retry_housekeeping([&] { return remove_those_before(segment); }) ? Status()
                                                                                   : stopped();
}

// An existing object is fine: it is from an earlier try, or an equally good metadata snapshot.
Status MetadataSnapshotter::write(const std::string& name, const Items& items) {
  const bool written = retries_.retry_housekeeping([&] {
    const Status outcome = write_items(connection_.bucket(), name, items);
    return outcome.is(Errc::exists) ? Status() : outcome;
  });
  return written ? Status() : stopped();
}

// Keeps the previous metadata snapshot and its log, in case the new one is damaged.
Status MetadataSnapshotter::remove_those_before(uint64_t segment) {
  blob::Bucket& bucket = connection_.bucket();
  std::vector<uint64_t> snapshots = TRY(list_numbers(bucket, kSnapshotFolder));
  std::erase_if(snapshots, [&](uint64_t number) { return number >= segment; });
  const uint64_t spare = snapshots.empty() ? 0 : snapshots.back();
  for (const uint64_t number : snapshots) {
    if (number < spare) TRY(bucket.remove(numbered(kSnapshotFolder, number)));
  }
  for (const std::string& name : TRY(bucket.list(kPartFolder))) {
    const uint64_t number = leading_number(name).value_or(segment);
    if (number < segment && number != spare) TRY(bucket.remove(kPartFolder + name));
  }
  for (const uint64_t number : TRY(list_numbers(bucket, kLogFolder))) {
    if (number <= spare) TRY(bucket.remove(numbered(kLogFolder, number)));
  }
  return {};
}

}  // namespace ckptfs::remote
