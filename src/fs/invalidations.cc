#include "invalidations.h"

namespace ckptfs::fs {
namespace {

constexpr auto kTable = Handover::Table::notices;

Invalidations::Stale decode(std::string_view record) {
  WireReader in(record);
  Invalidations::Stale stale;
  for (std::vector<InodeId>* ids : {&stale.attributes, &stale.bytes}) {
    for (uint64_t left = in.varint(); left > 0 && in.ok(); --left) ids->push_back({in.varint()});
  }
  while (in.ok() && !in.finished())
    stale.entries.push_back({{in.varint()}, std::string(in.text())});
  return stale;
}

}  // namespace

Invalidations::Invalidations(CacheNotices& notices, Handover& handover)
    : notices_(notices), handover_(handover), is_connected_(!handover.is_successor()) {
  for (const auto& [number, record] : handover.inherited(kTable)) {
    late_.emplace_back(number, decode(record));
    last_number_ = number;
  }
}

void Invalidations::announce(uint64_t number, const Stale& stale) {
  WireWriter out;
  for (const std::vector<InodeId>* ids : {&stale.attributes, &stale.bytes}) {
    out.varint(ids->size());
    for (const InodeId id : *ids) out.varint(id.value);
  }
  for (const Place& place : stale.entries) out.varint(place.directory.value).text(place.name);
  handover_.put(Handover::key(kTable, number), out.take());
}

void Invalidations::send(uint64_t number, Stale stale) {
  {
    Lock lock(mutex_);
    if (!is_connected_) return void(late_.emplace_back(number, std::move(stale)));
  }
  for (const Place& place : stale.entries) notices_.entry_removed(place);
  for (const InodeId id : stale.attributes) notices_.attributes_changed(id);
  for (const InodeId id : stale.bytes) notices_.bytes_changed(id, 0, 0);
  handover_.remove(Handover::key(kTable, number));
}

void Invalidations::send_late() {
  std::vector<std::pair<uint64_t, Stale>> late;
  {
    Lock lock(mutex_);
    is_connected_ = true;
    late.swap(late_);
  }
  for (auto& [number, stale] : late) send(number, std::move(stale));
}

}  // namespace ckptfs::fs
