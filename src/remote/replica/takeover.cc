#include "takeover.h"

#include "ckptfs/base/log.h"
#include "ckptfs/kv/tables.h"

namespace ckptfs::remote {
namespace {

constexpr double kLongestUploadSeconds = 3600;

std::string takeover_key() { return key_in(kv::Table::shipping).raw("takeover").take(); }

}  // namespace

void save_takeover(kv::Transaction& transaction, uint64_t number, const Segment& segment) {
  WireWriter out;
  out.time(wall_time()).varint(number).text(encode_segment(number, segment, Needs::version_1));
  transaction.put(takeover_key(), out.take());
}

Status defend_takeover(kv::Reader& records, blob::Bucket& bucket) {
  const std::string record = TRY(records.get(takeover_key())).value_or("");
  WireReader in(record);
  const Timestamp time = in.time();
  const std::string name = numbered(kLogFolder, in.varint());
  const std::string_view ours = in.text();
  if (!in.finished() || seconds_between(time, wall_time()) > kLongestUploadSeconds) return {};

  std::string found;
  const Status read = bucket.read(name, 0, ours.size() + 1, found);
  if (read.is(Errc::not_found) || (read && found == ours)) return {};  // Or it has been trimmed.
  if (!read.is(Errc::corrupt)) TRY(read);
  log::warning("the server let the old writer replace {}, which is being put back; upgrade it",
               name);
  return bucket.overwrite(name, bytes_of(ours));
}

}  // namespace ckptfs::remote
