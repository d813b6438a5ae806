#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <string>
#include <utility>

#include "ckptfs/base/spare_cpu.h"

namespace ckptfs::fuse {

// Keeps one thread awake for a moment between small requests, since waking an idle core can cost
// more than serving one, most of all in a virtual machine. It does so only while CPU is spare.
// Thread-safe.
class BusyPoll {
 public:
  // `root` is put before the path of /proc.
  BusyPoll(unsigned cores, std::string root) : cores_(cores), root_(std::move(root)) {}

  // For each request. A large one means that workers need the other cores.
  void note(bool moves_much_data);

  // Before a blocking read. Polls `fd` for at most 50 microseconds, and returns whether it did.

  bool watch(int fd);

 private:
  bool has_idled();

  const unsigned cores_;
  const std::string root_;
  std::atomic<uint64_t> small_in_a_row_ = 0;
  std::atomic<bool> watching_ = false;
  // These belong to whoever set `watching_`.
  std::chrono::steady_clock::time_point next_reading_;
  CoreSeconds last_reading_;
  bool cpu_is_spare_ = false;
};

}  // namespace ckptfs::fuse
