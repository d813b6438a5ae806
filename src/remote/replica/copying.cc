#include "copying.h"

#include <deque>
#include <future>

#include "ckptfs/base/random.h"
#include "ckptfs/remote/replica.h"
#include "ckptfs/store/packs.h"
#include "log_format.h"

namespace ckptfs::remote {
namespace {

constexpr size_t kPacksAtOnce = 4;
constexpr uint64_t kFirstSegment = 1;

Status upload_unless_there(Connection& connection, PackId id, Bytes pack) {
  blob::Bucket& bucket = connection.patient_bucket();
  const std::string name = store::pack_name(id);
  Result<bool> same = holds_pack(bucket, name, pack);
  if (same.is(Errc::not_found)) {
    Status made = bucket.create(kPackFolder + name, pack);
    if (!made.is(Errc::exists)) return made;
    same = holds_pack(bucket, name, pack);
  }
  if (TRY(same)) return {};
  return fail(Errc::exists, "{} has part of a copy of another store; choose another prefix",
              connection.config().location());
}

}  // namespace

bool is_worth_copying(std::string_view key) {
  return !is_local(key) && !store::retired_pack_of(key);
}

Status copy_packs(const Source& source, const std::function<Status(PackId, Bytes)>& upload) {
  TRY(store::for_each_pack_size(source.records, [&](PackId, uint64_t size) -> Status {
    source.progress.total_bytes += size;
    return {};
  }));
  const auto copy = [&](PackId id, uint64_t size) -> Status {
    Buffer memory;
    TRY(upload(id, TRY(source.packs.get(id, 0, size, memory))));
    source.progress.done_bytes += size;
    return {};
  };
  std::deque<std::future<Status>> copies;
  const auto wait_until_at_most = [&](size_t count) -> Status {
    for (; copies.size() > count; copies.pop_front()) TRY(copies.front().get());
    return {};
  };
  TRY(store::for_each_pack_size(source.records, [&](PackId id, uint64_t size) -> Status {
    TRY(wait_until_at_most(kPacksAtOnce - 1));
    copies.push_back(std::async(std::launch::async, copy, id, size));
    return {};
  }));
  return wait_until_at_most(0);
}

Result<bool> has_metadata(blob::Bucket& bucket) {
  return !TRY(bucket.list(kSnapshotFolder)).empty() || !TRY(bucket.list(kLogFolder)).empty();
}

Status copy_to_bucket(const Source& source, Connection& connection) {
  TRY(copy_packs(source, std::bind_front(upload_unless_there, std::ref(connection))));
  blob::Bucket& bucket = connection.patient_bucket();
  // An object that exists may be from a try whose reply was lost.
  const auto write = [&](const std::string& name, const Items& items) {
    const Status written = write_items(bucket, name, items);
    return written.is(Errc::exists) ? Status() : written;
  };
  MetadataSnapshot snapshot =
      TRY(write_parts(source.records, is_worth_copying, kFirstSegment, write));
  snapshot.through = kFirstSegment;
  snapshot.through_link = random_number();
  TRY(write(numbered(kSnapshotFolder, kFirstSegment), {encode_snapshot(snapshot)}));
  if (TRY(read_snapshot(bucket, kFirstSegment)).id == snapshot.id) return {};
  return fail(Errc::exists, "another store has just been copied to {}",
              connection.config().location());
}

}  // namespace ckptfs::remote
