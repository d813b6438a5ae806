#include "held_replies.h"

#include "ckptfs/fs/processes.h"
#include "fuse/connection/request_slots.h"

namespace ckptfs::fuse {
namespace {

constexpr auto kTable = Handover::Table::held_reply;
constexpr std::chrono::milliseconds kLookForKills{50};

}  // namespace

HeldReplies::HeldReplies(store::Store& store, Handover& handover, int device)
    : store_(store), handover_(handover), task_("throttle", {}, [this](Progress&) {
        const Deadline deadline = after(kLookForKills);
        store_.wait_for_room(Cancellation([&] { return now() >= deadline; }), count());
        send(/*all=*/now() < deadline);
        return Status();
      }) {
  for (const auto& [number, record] : handover.inherited(kTable)) {
    const fuse_write_out reply{.size = WireReader(record).varint32()};
    send_reply(device, number, 0, {reinterpret_cast<const uint8_t*>(&reply), sizeof reply});
    handover.remove(Handover::key(kTable, number));
  }
  task_.start();
}

HeldReplies::~HeldReplies() {
  task_.stop();
  send(/*all=*/true);
}

void HeldReplies::reply_when_room(fuse_req_t request, uint64_t number, size_t written) {
  if (store_.has_room()) return void(fuse_reply_write(request, written));
  handover_.put(Handover::key(kTable, number), WireWriter().varint(written).take());
  Lock lock(mutex_);
  held_.push_back({request, number, written});
  task_.wake();
}

size_t HeldReplies::count() {
  Lock lock(mutex_);
  return held_.size();
}

void HeldReplies::send(bool all) {
  std::vector<Held> held;
  {
    Lock lock(mutex_);
    held.swap(held_);
  }
  std::erase_if(held, [&](const Held& one) {
    // A process cannot die while its request is pending. Other signals do not end the wait.
    if (!all && !(fuse_req_interrupted(one.request) != 0 &&
                  fs::is_being_killed(fuse_req_ctx(one.request)->pid)))
      return false;
    fuse_reply_write(one.request, one.written);
    handover_.remove(Handover::key(kTable, one.number));
    return true;
  });
  Lock lock(mutex_);
  held_.insert(held_.begin(), held.begin(), held.end());
  if (!held_.empty()) task_.wake();
}

}  // namespace ckptfs::fuse
