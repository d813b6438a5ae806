#include "watch_queue.h"

namespace ckptfs::checkpoints {
namespace {

size_t files_of(const Queued& queued) {
  return queued.hold ? queued.hold->entries.size() : queued.info.files;
}

}  // namespace

// Record 0 counts those that were given out.
WatchQueue::WatchQueue(Handover& handover, std::string prefix,
                       const std::map<uint64_t, history::HoldPtr>& holds)
    : handover_(handover), prefix_(std::move(prefix)) {
  given_out_ = WireReader(handover.inherited(key_of(0)).value_or("")).varint();
  const Handover::Records& records = handover.all_inherited();
  for (auto at = records.upper_bound(key_of(0));
       at != records.end() && at->first.starts_with(prefix_); ++at) {
    WireReader in(at->second);
    Queued queued{.number = in.varint(), .found_in = in.varint(), .rank = in.time()};
    queued.record = last_record_ =
        WireReader(std::string_view(at->first).substr(prefix_.size())).fixed64();
    const uint64_t hold = in.varint();
    CheckpointInfo& info = queued.info;
    info = {.path = std::string(in.text()),
            .files = in.varint(),
            .bytes = in.varint(),
            .time = in.time()};
    if (in.byte() != 0) info.step = in.varint();
    while (in.ok() && !in.finished()) queued.upload_keys.emplace_back(in.text());
    if (holds.contains(hold)) queued.hold = holds.at(hold);
    files_ += files_of(queued);
    queue_.push_back(std::move(queued));
  }
  queue_.sort([](const Queued& a, const Queued& b) {
    return std::tuple(a.number == 0, a.found_in, a.rank) <
           std::tuple(b.number == 0, b.found_in, b.rank);
  });
}

std::string WatchQueue::key_of(uint64_t record) const {
  return WireWriter().raw(prefix_).fixed64(record).take();
}

void WatchQueue::save(const Queued& queued) {
  const CheckpointInfo& info = queued.info;
  WireWriter out;
  out.varint(queued.number).varint(queued.found_in).time(queued.rank);
  out.varint(queued.hold ? queued.hold->number : 0);
  out.text(info.path).varint(info.files).varint(info.bytes).time(info.time).byte(info.step ? 1 : 0);
  if (info.step) out.varint(*info.step);
  for (const std::string& key : queued.upload_keys) out.text(key);
  handover_.put(key_of(queued.record), out.take());
}

void WatchQueue::add(Queued queued) {
  queued.record = ++last_record_;
  save(queued);
  files_ += files_of(queued);
  auto place = queue_.end();
  for (; place != queue_.begin(); --place) {
    const Queued& before = *std::prev(place);
    if (before.number != 0 || before.found_in != queued.found_in || before.rank <= queued.rank)
      break;
  }
  queue_.insert(place, std::move(queued));
}

void WatchQueue::replace(Position old, Queued queued) {
  queued.record = old->record;
  queued.found_in = old->found_in;
  save(queued);
  files_ += files_of(queued) - files_of(*old);
  *old = std::move(queued);
}

WatchQueue::Position WatchQueue::remove(Position position) {
  handover_.remove(key_of(position->record));
  files_ -= files_of(*position);
  return queue_.erase(position);
}

void WatchQueue::give_out(Queued& queued) {
  queued.number = ++given_out_;
  queued.stage = Queued::Stage::fixed;
  handover_.put(key_of(0), WireWriter().varint(given_out_).take());
  save(queued);
}

}  // namespace ckptfs::checkpoints
