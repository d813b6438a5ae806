#include "ckptfs/history/holds.h"

#include "ckptfs/base/log.h"

namespace ckptfs::history {
namespace {

std::string key_of(uint64_t number) { return Handover::key(Handover::Table::hold, number); }

std::string encode(const Hold& hold) {
  WireWriter out;
  out.varint(hold.owner).time(hold.made);
  for (const auto& [path, entry] : hold.entries) write_entry(out.text(path), entry);
  return out.take();
}

Result<Hold> decode(uint64_t number, std::string_view record) {
  WireReader in(record);
  Hold hold{in.varint32(), {}, number, in.time()};
  while (in.ok() && !in.finished()) {
    const std::string path(in.text());
    hold.entries[path] = read_entry(in);
  }
  if (!in.ok()) return fail(Errc::corrupt, "its record is damaged");
  return hold;
}

}  // namespace

Result<HoldPtr> Holds::insert(Hold hold) {
  for (const auto& [path, entry] : hold.entries) {
    if (entry.inode.content) hold.contents.push_back(TRY(store_.content(entry.inode.content)));
  }
  const auto end = [this](const Hold* ended) {
    const std::unique_ptr<const Hold> owned(ended);  // Its contents are unpinned after unlocking.
    handover_.remove(key_of(ended->number));
    Lock lock(mutex_);
    holds_.erase(ended->number);
    entries_ -= ended->entries.size();
  };
  Lock lock(mutex_);
  if (entries_ + hold.entries.size() > kMaxEntries)
    return fail(Errc::busy, "this mount holds too many files");
  entries_ += hold.entries.size();
  if (hold.number == 0) hold.number = last_number_ + 1;
  last_number_ = std::max(last_number_, hold.number);
  HoldPtr held(new Hold(std::move(hold)), end);
  holds_[held->number] = held;
  return held;
}

Result<HoldPtr> Holds::add(Hold hold) {
  hold.made = wall_time();
  for (auto& [path, entry] : hold.entries) entry.live = false;
  HoldPtr held = TRY(insert(std::move(hold)));
  handover_.put(key_of(held->number), encode(*held));
  return held;
}

std::map<uint64_t, HoldPtr> Holds::inherit() {
  std::map<uint64_t, HoldPtr> inherited;
  const auto take = [&](uint64_t number, std::string_view record) -> Status {
    HoldPtr held = TRY(insert(TRY(decode(number, record))));
    inherited[number] = std::move(held);
    return {};
  };
  for (const auto& [number, record] : handover_.inherited(Handover::Table::hold)) {
    if (const Status taken = take(number, record); !taken) {
      log::warning("cannot take over hold {}: {}", number, taken.error().message);
      handover_.remove(key_of(number));
    }
  }
  return inherited;
}

HoldPtr Holds::find(uint64_t number) {
  Lock lock(mutex_);
  const auto found = holds_.find(number);
  return found == holds_.end() ? nullptr : found->second.lock();
}

std::vector<HoldPtr> Holds::listed_in(InodeId directory) {
  if (directory != fs::kRoot) return {};
  std::vector<HoldPtr> all;
  Lock lock(mutex_);
  for (const auto& [number, known] : holds_) {
    if (HoldPtr hold = known.lock()) all.push_back(std::move(hold));
  }
  return all;
}

}  // namespace ckptfs::history
