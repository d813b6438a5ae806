#include "request_slots.h"

#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cstring>

namespace ckptfs::fuse {
namespace {

constexpr size_t kStride = round_up(sizeof(RequestSlots::Slot), 64 * kKiB);  // Whole pages.
// The kernel fails a request if it has to fault a page in for a reader that is being killed. So
// there is always memory for a request that does not belong to a save.
constexpr size_t kResident = 320 * kKiB;

// An answer to a request's interrupt has no effect, and is taken only while the request waits.
bool is_unanswered(int device, uint64_t request) { return send_reply(device, request | 1, 0); }

}  // namespace

bool send_reply(int device, uint64_t request, int error, Bytes body) {
  fuse_out_header header{static_cast<uint32_t>(sizeof header + body.size()), -error, request};
  const std::array<iovec, 2> parts{
      {{&header, sizeof header}, {const_cast<uint8_t*>(body.data()), body.size()}}};
  return ::writev(device, parts.data(), parts.size()) >= 0;
}

RequestSlots::~RequestSlots() {
  for (Slot* slot : all_) ::munmap(slot, kStride);
}

Result<RequestSlots::Slot*> RequestSlots::map_next() {
  const auto offset = static_cast<off_t>(all_.size() * kStride);
  const off_t end = offset + static_cast<off_t>(kStride);
  void* const address =
      ::lseek(memory_, 0, SEEK_END) >= end || ::ftruncate(memory_, end) == 0
          ? ::mmap(nullptr, kStride, PROT_READ | PROT_WRITE, MAP_SHARED, memory_, offset)
          : MAP_FAILED;
  if (address == MAP_FAILED) return fail_errno(errno, "cannot allocate memory for a request");
  return all_.emplace_back(static_cast<Slot*>(address));
}

Result<std::vector<RequestSlots::Slot*>> RequestSlots::find_unanswered(int device) {
  std::vector<Slot*> unanswered;
  for (size_t left = ::lseek(memory_, 0, SEEK_END) / kStride; left > 0; --left) {
    Slot* const slot = TRY(map_next());
    const fuse_in_header& header = slot->header;
    if (header.len > 0 && header.opcode != FUSE_INTERRUPT && is_unanswered(device, header.unique)) {
      unanswered.push_back(slot);
    } else {
      give_back(slot);
    }
  }
  return unanswered;
}

Result<RequestSlots::Slot*> RequestSlots::take() {
  if (free_.empty()) free_.push_back(TRY(map_next()));
  Slot* const slot = free_.back();
  free_.pop_back();
  std::memset(slot, 0, kResident);
  return slot;
}

void RequestSlots::give_back(Slot* slot) {
  ::madvise(slot, kStride, MADV_REMOVE);
  free_.push_back(slot);
}

}  // namespace ckptfs::fuse
