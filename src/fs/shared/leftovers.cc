#include "leftovers.h"

#include <cmath>

#include "announcements.h"
#include "fs/tree/names.h"
#include "lock_records.h"

namespace ckptfs::fs {
namespace {

constexpr size_t kOrphansPerGathering = 1 << 16;
constexpr size_t kOrphansPerTransaction = 256;

InodeId id_in(const kv::Row& record) { return {kv::fields_of(record.key).fixed64()}; }

Status reap_some(kv::Transaction& transaction, std::span<const kv::Row> marks, double seconds) {
  std::vector<std::string> keys;
  for (const kv::Row& mark : marks) {
    keys.push_back(mark.key);
    keys.push_back(key_of(kv::Table::inode, id_in(mark)));
  }
  transaction.expect(keys);
  for (const kv::Row& mark : marks) {
    if (!TRY(is_still_marked(transaction, mark))) continue;
    const Timestamp changed = TRY(load_inode(transaction, id_in(mark))).changed;
    if (std::abs(seconds_between(changed, wall_time())) >= seconds)
      TRY(reap(transaction, id_in(mark)));
  }
  return {};
}

}  // namespace

Status reap_orphans(kv::Engine& engine, kv::Peers& peers, double seconds,
                    const Progress& progress) {
  for (kv::Range range = all_of(kv::Table::orphan);;) {
    std::vector<kv::Row> marks = TRY(engine.scan(range, kOrphansPerGathering));
    if (marks.empty()) return {};
    range.start_after(marks.back().key);
    marks = TRY(mark_for_removal(engine, std::move(marks)));
    const kv::PinSet holds = TRY(peers.gather_pins(progress));
    std::erase_if(marks,
                  [&](const auto& mark) { return holds.has(kv::Table::inode, id_in(mark)); });
    for (std::span<const kv::Row> left = marks; !left.empty();) {
      TRY(progress.keep_going());
      const auto batch = left.first(std::min(left.size(), kOrphansPerTransaction));
      TRY(engine.transact([&](kv::Transaction& t) { return reap_some(t, batch, seconds); }));
      left = left.subspan(batch.size());
    }
  }
}

Status clear_up_after_the_dead(kv::Engine& engine, kv::Peers& peers) {
  TRY(clear_dead_announcements(engine, peers));
  return for_each(engine, all_of(kv::Table::locks), [&](const kv::Row& record) {
    return engine.transact([&](kv::Transaction& transaction) {
      return change_locks(transaction, peers, id_in(record), [](HeldLocks&) { return Status(); });
    });
  });
}

}  // namespace ckptfs::fs
