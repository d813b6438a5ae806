#pragma once

#include <atomic>
#include <optional>

#include "ckptfs/formats/scanner.h"
#include "store/model/extent_map.h"
#include "tensor_cuts.h"

namespace ckptfs::store {

// The memory that all open files' scanners may take together. Thread-safe.
class HeaderBudget {
 public:
  explicit HeaderBudget(uint64_t limit) : limit_(limit) {}

  // Changes a file's share. Returns whether the total is within the limit.
  bool change(uint64_t from, uint64_t to) { return (used_ += to - from) <= limit_; }

 private:
  const uint64_t limit_;
  std::atomic<uint64_t> used_ = 0;
};

// Chooses where a file's chunks end: at tensor boundaries, or else by content-defined chunking. Not
// thread-safe.
class Cutter {
 public:
  explicit Cutter(HeaderBudget& budget) : budget_(budget) {}
  ~Cutter() { budget_.change(share_, 0); }
  Cutter(const Cutter&) = delete;
  Cutter& operator=(const Cutter&) = delete;

  // Reads any headers that have arrived. Call it after each write, before cutting. A file whose
  // headers exceed the budget is cut as one of no known format.
  void scan(const ExtentMap& extents);

  // The file is being written again from its start, or from where `scanner` is.
  void restart(formats::Scanner scanner = {}) {
    scanner_ = std::move(scanner);
    charge();
  }

  // The first cut in [from, to), which is all in memory. None if that depends on bytes still to
  // come, unless `force`.
  std::optional<Cut> next(const ExtentMap& extents, uint64_t from, uint64_t to, bool force) const;

  const formats::Scanner& scanner() const { return scanner_; }

 private:
  bool charge();

  HeaderBudget& budget_;
  uint64_t share_ = 0;
  formats::Scanner scanner_;
};

}  // namespace ckptfs::store
