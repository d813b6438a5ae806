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
class Lookout {
 public:
  // `root` is put before the path of /proc.
  Lookout(unsigned cores, std::string root) : cores_(cores), root_(std::move(root)) {}

  // Call it for each request. Those that move much data need the other cores for workers.
  void note(bool moves_much_data);

  // Call it before a blocking read. Returns whether it watched `fd`, which it does for at most 50
  // microseconds. Its thread may be cancelled in it.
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
