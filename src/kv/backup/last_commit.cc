#include "last_commit.h"

#include "ckptfs/base/wire.h"

namespace ckptfs::kv {

uint64_t LastCommit::read() const {
  const std::string bytes = read_small_file(disk_, path_, 64).value_or("");
  const std::vector<std::string_view> frames = whole_frames(bytes);
  return frames.empty() ? 0 : WireReader(frames.front()).fixed64();
}

void LastCommit::write(uint64_t commit) {
  if (!file_ && remove()) file_ = disk_.open(path_, {.create = true}).value_or(nullptr);
  if (file_) (void)file_->write_at(0, bytes_of(framed(WireWriter().fixed64(commit).take())));
}

Status LastCommit::remove() {
  const Status removed = disk_.remove(path_);
  return removed.is(Errc::not_found) ? Status() : removed;
}

}  // namespace ckptfs::kv
