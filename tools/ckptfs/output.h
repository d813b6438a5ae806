#pragma once

#include <string>
#include <vector>

#include "ckptfs/base/mutex.h"

namespace ckptfs::cli {

// A message for people, on stderr.
void tell(std::string_view message);

// Aligned columns on stdout. `alignment` has an 'l' or an 'r' for each.
using Row = std::vector<std::string>;
void print_table(const std::vector<Row>& rows, std::string_view alignment);

// "1 file", "2 files".
std::string counted(uint64_t count, std::string_view noun);

// Drawn on stderr if that is a terminal and the work takes a while, and wiped at the end.
class ProgressBar {
 public:
  explicit ProgressBar(std::string label);
  ~ProgressBar();

  void show(uint64_t done_bytes, uint64_t total_bytes);

 private:
  const std::string label_;
  const Deadline first_drawn_at_;
  bool drawn_ = false;
};

}  // namespace ckptfs::cli
