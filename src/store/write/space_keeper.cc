#include "space_keeper.h"

namespace ckptfs::store {
namespace {

// The reserve covers the first bytes, so a small save sets nothing aside.
constexpr uint64_t kStartAt = DiskSpace::kReserveSize / 4;
constexpr uint64_t kUncovered = DiskSpace::kReserveSize / 4 * 3;
constexpr uint64_t kAhead = DiskSpace::kReserveSize;
// Where setting aside means writing, this much is written once and kept. It limits the buffer.
constexpr uint64_t kMostWritten = 128 * kMiB;

}  // namespace

SpaceKeeper::SpaceKeeper(DiskSpace& space, std::function<uint64_t()> promised_bytes)
    : space_(space),
      promised_bytes_(std::move(promised_bytes)),
      task_("reserve", std::chrono::milliseconds(25), [this](Progress&) {
        keep();
        return Status();
      }) {
  task_.start();
}

SpaceKeeper::~SpaceKeeper() {
  task_.stop();
  space_.set_aside(0);
}

void SpaceKeeper::note_promise() {
  const uint64_t promised = promised_bytes_();
  if (promised <= kStartAt || promised <= space_.set_aside_bytes()) return;
  lacks_room_ || space_.must_write() ? task_.wake() : task_.wake_in({});
}

bool SpaceKeeper::is_behind() const {
  return !lacks_room_ && promised_bytes_() > space_.set_aside_bytes() + kUncovered;
}

void SpaceKeeper::keep() {
  const uint64_t promised = promised_bytes_();
  uint64_t wanted = promised > kStartAt ? promised + kAhead : 0;
  if (space_.must_write())
    wanted = std::min(std::max(wanted, space_.set_aside_bytes()), kMostWritten);
  lacks_room_ = !space_.set_aside(wanted);
  if (promised > kStartAt) task_.wake();
}

}  // namespace ckptfs::store
