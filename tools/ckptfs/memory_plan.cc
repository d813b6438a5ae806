#include "memory_plan.h"

namespace ckptfs::cli {

void plan_memory(uint64_t memory_limit, service::DaemonSettings& settings) {
  // The defaults suit 2 GiB or more. Below that they shrink in proportion, to an eighth.
  const uint64_t eighths = std::clamp<uint64_t>(memory_limit / (256 * kMiB), 1, 8);
  volume::Config& volume = settings.volume;
  for (uint64_t* size :
       {&volume.store.pack_size, &volume.store.cache_size, &volume.store.header_memory,
        &volume.filesystem.redo_memory, &volume.database_memory})
    *size = *size / 8 * eighths;
  // These two bound how many callers can wait, so they go on growing.
  volume.store.overflow_size = std::clamp(memory_limit / 16, 8 * kMiB, kGiB);
  settings.session.max_threads =
      static_cast<unsigned>(std::clamp<uint64_t>(memory_limit / (16 * kMiB), 16, 512));
  volume.max_lock_waiters = static_cast<int>(std::min(settings.session.max_threads / 2, 64U));
}

}  // namespace ckptfs::cli
