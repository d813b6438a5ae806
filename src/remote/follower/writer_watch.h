#pragma once

#include "ckptfs/kv/coordinator.h"
#include "remote/replica/log_format.h"

namespace ckptfs::remote {

// What a follower knows of the mount that writes, which is the only member of its store. Until it
// has heard otherwise, the writer lives and nothing has aged, so that no save is judged too early.
// Thread-safe.
class WriterWatch final : public kv::Coordinator {
 public:
  // A heartbeat that stands still for this long is a dead machine's.
  static constexpr double kSilentSeconds = 30;

  void note_new_commits();
  // Call it once the log has been applied as far as it went after `beat` was read.
  void note_heartbeat(const std::optional<Beat>& beat);

  bool lives() const;
  std::string host() const;  // Empty unless it lives.
  // See Follower::seconds_since(). By the writer's clock, while it lives.
  double seconds_since(Timestamp time) const;

  Result<bool> is_member(uint64_t /*id*/) override { return lives(); }
  Result<bool> is_alone() override { return false; }
  bool leads() const override { return false; }

 private:
  mutable Mutex mutex_;
  bool lives_ GUARDED_BY(mutex_) = true;
  std::optional<Beat> beat_ GUARDED_BY(mutex_);
  std::optional<Timestamp> last_sign_ GUARDED_BY(mutex_);  // In uptime.
};

}  // namespace ckptfs::remote
