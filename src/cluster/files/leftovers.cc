#include "leftovers.h"

#include <cmath>

#include "announcements.h"
#include "lock_records.h"

namespace ckptfs::cluster {
namespace {

constexpr size_t kOrphansPerGathering = 1 << 16;
constexpr size_t kOrphansPerTransaction = 256;

InodeId id_in(const kv::Row& record) { return {kv::fields_of(record.key).fixed64()}; }

Status reap_some(kv::Transaction& transaction, std::span<const kv::Row> orphans, double seconds) {
  std::vector<std::string> keys;
  for (const kv::Row& orphan : orphans) {
    keys.push_back(orphan.key);
    keys.push_back(key_of(kv::Table::inode, id_in(orphan)));
  }
  transaction.expect(keys);
  for (const kv::Row& orphan : orphans) {
    if (!TRY(is_still_marked(transaction, orphan))) continue;
    const Timestamp changed = TRY(fs::load_inode(transaction, id_in(orphan))).changed;
    if (std::abs(seconds_between(changed, wall_time())) >= seconds)
      TRY(fs::reap(transaction, id_in(orphan)));
  }
  return {};
}

}  // namespace

Status reap_orphans(SharedEngine& engine, double seconds, const Cancellation& cancellation) {
  for (kv::Range range = all_of(kv::Table::orphan);;) {
    std::vector<kv::Row> orphans = TRY(engine.scan(range, kOrphansPerGathering));
    if (orphans.empty()) return {};
    range.start_after(orphans.back().key);
    orphans = TRY(engine.filter_unpinned(std::move(orphans), kv::Table::inode, cancellation));
    for (std::span<const kv::Row> left = orphans; !left.empty();) {
      TRY(cancellation.keep_going());
      const auto batch = left.first(std::min(left.size(), kOrphansPerTransaction));
      TRY(engine.transact([&](kv::Transaction& t) { return reap_some(t, batch, seconds); }));
      left = left.subspan(batch.size());
    }
  }
}

Status clear_up_after_the_dead(SharedEngine& engine) {
  TRY(clear_dead_announcements(engine, engine));
  return for_each(engine, all_of(kv::Table::locks), [&](const kv::Row& record) {
    return engine.transact([&](kv::Transaction& transaction) {
      return change_locks(transaction, engine, id_in(record), [](HeldLocks&) { return Status(); });
    });
  });
}

}  // namespace ckptfs::cluster
