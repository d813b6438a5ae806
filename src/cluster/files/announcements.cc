#include "announcements.h"

#include <algorithm>

#include "ckptfs/fs/changes.h"

namespace ckptfs::cluster {
namespace {

constexpr uint64_t kCrowded = 1;
constexpr uint64_t kHasGap = 2;
constexpr uint64_t kIsLog = 1;
constexpr uint64_t kTruncating = 2;

// Other mounts cannot see a writer's last write, so they assume it is active for this long.
constexpr double kLongestBusySeconds = 600;

std::string encode(const Announcements& record) {
  WireWriter out;
  out.varint((record.crowded ? kCrowded : 0) | (record.has_gap ? kHasGap : 0));
  for (const Announcement& one : record.all) {
    out.varint((one.is_log ? kIsLog : 0) | (one.truncating ? kTruncating : 0));
    out.fixed64(one.member).time(one.since);
  }
  return record.all.empty() ? "" : out.take();
}

Result<std::vector<Announcement>> of_living_others(kv::Coordinator& coordinator,
                                                   const Announcements& record) {
  std::vector<Announcement> living;
  for (const Announcement& one : record.all) {
    if (one.member != coordinator.own_id() && TRY(coordinator.is_member(one.member)))
      living.push_back(one);
  }
  return living;
}

// A lone writer that died has left the last commit whole. Among several, it has left a gap.
Status drop_the_dead(kv::Transaction& transaction, kv::Coordinator& coordinator,
                     Announcements& record, fs::Inode& inode) {
  std::vector<Announcement> living = TRY(of_living_others(coordinator, record));
  bool interrupted = false;
  for (const Announcement& one : record.all) {
    if (one.member == coordinator.own_id()) living.push_back(one);
    const bool dead = std::ranges::count(living, one.member, &Announcement::member) == 0;
    interrupted = interrupted || (dead && !one.is_log);
  }
  if (living.size() < record.all.size()) record.all = std::move(living);
  if (!interrupted) return {};
  record.has_gap = record.crowded;
  inode.unfinished = inode.unfinished || record.has_gap;
  return fs::save_changed_inode(transaction, inode);  // So that history looks at it.
}

using Change = std::function<Status(Announcements&, fs::Inode&)>;

Result<Announced> change_record(kv::Transaction& transaction, kv::Coordinator& coordinator,
                                InodeId id, const Change& change) {
  const std::string key = key_of(kv::Table::writers, id);
  transaction.expect({key, key_of(kv::Table::inode, id)});
  const std::string before = TRY(transaction.get(key)).value_or("");
  Announcements record = TRY(decode_announcements(before));
  fs::Inode inode = TRY(fs::load_inode(transaction, id));
  TRY(drop_the_dead(transaction, coordinator, record, inode));
  TRY(change(record, inode));
  if (std::string now = encode(record); now != before) {
    now.empty() ? transaction.remove(key) : transaction.put(key, std::move(now));
  }
  return Announced{std::move(inode), record.has_gap};
}

}  // namespace

Result<Announcements> decode_announcements(std::string_view value) {
  Announcements record;
  if (value.empty()) return record;
  WireReader in(value);
  const uint64_t own_flags = in.varint();
  record.crowded = (own_flags & kCrowded) != 0;
  record.has_gap = (own_flags & kHasGap) != 0;
  if (own_flags > (kCrowded | kHasGap)) in.reject();
  while (in.ok() && !in.finished()) {
    const uint64_t flags = in.varint();
    if (flags > (kIsLog | kTruncating)) in.reject();
    record.all.push_back(
        {in.fixed64(), (flags & kIsLog) != 0, (flags & kTruncating) != 0, in.time()});
  }
  if (!in.ok()) return fail(Errc::corrupt, "the record of a file's writers is damaged");
  return record;
}

Result<Announced> announce(kv::Transaction& transaction, kv::Coordinator& coordinator, InodeId id,
                           std::optional<Announcement> own) {
  return change_record(
      transaction, coordinator, id, [&](Announcements& record, fs::Inode& inode) -> Status {
        std::vector<Announcement>& all = record.all;
        auto old = std::ranges::find(all, coordinator.own_id(), &Announcement::member);
        if (!own) {
          if (old != all.end()) all.erase(old);
          return {};
        }
        if (old == all.end())
          old = all.insert(old, {.member = coordinator.own_id(), .since = wall_time()});
        old->is_log = own->is_log;
        old->truncating = own->truncating && inode.size > 0;
        if (all.size() == 1) {
          if (own->truncating) record.crowded = record.has_gap = false;
          return {};
        }
        record.crowded = true;
        if (std::ranges::none_of(all, &Announcement::truncating)) return {};
        for (Announcement& one : all) one.truncating = false;
        TRY(store::release(transaction, inode.content));
        fs::Inode emptied{.modified = wall_time(), .unfinished = true, .overwrote = true};
        emptied.origin.succeed(inode.origin);
        inode.take_bytes_of(emptied);
        return fs::save_changed_inode(transaction, inode);
      });
}

Status clear_dead_announcements(kv::Engine& engine, kv::Coordinator& coordinator) {
  return for_each(engine, all_of(kv::Table::writers), [&](const kv::Row& entry) {
    const InodeId id{kv::fields_of(entry.key).fixed64()};
    return engine.transact([&](kv::Transaction& transaction) -> Status {
      const auto inode =
          change_record(transaction, coordinator, id, [](auto&, auto&) { return Status(); });
      if (!inode.is(Errc::not_found) && !inode) return Failure(inode.error());
      if (!inode) transaction.remove(entry.key);
      return {};
    });
  });
}

Status withdraw_from_closed_files(kv::Engine& engine, kv::Coordinator& coordinator,
                                  const std::function<bool(InodeId)>& is_open) {
  return for_each(engine, all_of(kv::Table::writers), [&](const kv::Row& entry) -> Status {
    const InodeId id{kv::fields_of(entry.key).fixed64()};
    const Announcements record = TRY(decode_announcements(entry.value));
    if (is_open(id) ||
        std::ranges::count(record.all, coordinator.own_id(), &Announcement::member) == 0)
      return {};
    const Status withdrawn = engine.transact([&](kv::Transaction& transaction) -> Status {
      TRY(announce(transaction, coordinator, id, std::nullopt));
      return {};
    });
    return withdrawn.is(Errc::not_found) ? Status() : withdrawn;
  });
}

Result<fs::Writing> writing_elsewhere(kv::Reader& reader, kv::Coordinator& coordinator,
                                      InodeId id) {
  const std::string value = TRY(reader.get(key_of(kv::Table::writers, id))).value_or("");
  const Announcements record = TRY(decode_announcements(value));
  const std::vector<Announcement> others = TRY(of_living_others(coordinator, record));
  if (others.empty()) return fs::Writing::no;
  return std::ranges::all_of(others, &Announcement::is_log) ? fs::Writing::log
                                                            : fs::Writing::unfinished;
}

Result<std::vector<fs::FileInProgress>> unfinished_elsewhere(kv::Reader& reader,
                                                             kv::Coordinator& coordinator) {
  std::vector<fs::FileInProgress> found;
  const Timestamp now = wall_time();
  TRY(for_each(reader, all_of(kv::Table::writers), [&](const kv::Row& entry) -> Status {
    for (const Announcement& one : TRY(decode_announcements(entry.value)).all) {
      if (one.is_log || one.member == coordinator.own_id()) continue;
      const bool recent = seconds_between(one.since, now) < kLongestBusySeconds;
      found.push_back({{kv::fields_of(entry.key).fixed64()}, recent ? now : one.since});
    }
    return {};
  }));
  return found;
}

}  // namespace ckptfs::cluster
