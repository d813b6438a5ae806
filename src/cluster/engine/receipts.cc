#include "receipts.h"

#include <algorithm>

#include "ckptfs/base/log.h"
#include "ckptfs/kv/tables.h"

namespace ckptfs::cluster {

std::string Receipts::member_key(uint64_t member) {
  return key_in(kv::Table::member).fixed64(member).take();
}

Failure Receipts::evicted() {
  return fail(Errc::io,
              "the database no longer lists this mount: it was out of reach for longer than its "
              "lease, or the database has gone back in time");
}

Receipts::Receipt Receipts::take(uint64_t member) {
  Lock lock(mutex_);
  if (member_ != member_key(member)) spare_.clear();
  member_ = member_key(member);
  if (spare_.empty() || !standing_) return {member_ + next_serial()};
  Receipt receipt = std::move(spare_.back());
  spare_.pop_back();
  return receipt;
}

void Receipts::give_back(Receipt receipt) {
  Lock lock(mutex_);
  if (receipt.value) known_[receipt.key] = std::max(known_[receipt.key], *receipt.value);
  spare_.push_back(std::move(receipt));
}

std::string Receipts::next_serial() { return WireWriter().fixed64(++serial_).take(); }

Result<kv::Values> Receipts::get_and_check(kv::Session& session, std::vector<std::string> keys) {
  std::map<std::string, std::string> known;
  std::string member;
  {
    Lock lock(mutex_);
    known = known_;
    member = member_;
  }
  if (!known.empty()) keys.push_back(member);
  for (const auto& [key, value] : known) keys.push_back(key);
  if (keys.empty()) return kv::Values();

  kv::Values values = TRY(session.get(keys));
  const auto has_gone_back = [&](const auto& one) { return values.at(one.first) < one.second; };
  if (std::ranges::none_of(known, has_gone_back)) return values;
  lose_standing(
      !values.at(member)
          ? evicted()
          : fail(Errc::io,
                 "the database has gone back in time, and has lost commits of this mount"));
  return values;
}

void Receipts::lose_standing(const Failure& cause) {
  Lock lock(mutex_);
  if (!standing_) return;
  standing_ = cause;
  log::error("{}", cause.value().message);
}

Status Receipts::standing() const {
  Lock lock(mutex_);
  return standing_;
}

}  // namespace ckptfs::cluster
