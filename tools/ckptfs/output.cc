#include "output.h"

#include <unistd.h>

#include <algorithm>

#include "ckptfs/base/units.h"

namespace ckptfs::cli {
namespace {

constexpr std::string_view kWipeLine = "\r\x1b[K";

size_t width_of(std::string_view text) {
  return std::count_if(text.begin(), text.end(), [](char c) { return (c & 0xc0) != 0x80; });
}

}  // namespace

// Not fmt::print(), which throws: work must go on when the terminal or the pipe has gone.
void tell(std::string_view message) {
  (void)std::fputs(fmt::format("ckptfs: {}\n", printable(message)).c_str(), stderr);
}

void print_table(const std::vector<Row>& rows, std::string_view alignment) {
  std::vector<size_t> widths(alignment.size());
  for (const Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      widths[i] = std::max(widths[i], width_of(printable(row[i])));
    }
  }
  for (const Row& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string cell = printable(row[i]);
      const std::string padding(widths[i] - width_of(cell), ' ');
      line += (alignment[i] == 'r' ? padding + cell : cell + padding) + "  ";
    }
    line.resize(line.find_last_not_of(' ') + 1);
    fmt::print("{}\n", line);
  }
}

std::string counted(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

ProgressBar::ProgressBar(std::string label)
    : label_(std::move(label)), first_drawn_at_(after(std::chrono::milliseconds(500))) {}

ProgressBar::~ProgressBar() {
  if (drawn_) (void)std::fwrite(kWipeLine.data(), 1, kWipeLine.size(), stderr);
}

void ProgressBar::show(uint64_t done_bytes, uint64_t total_bytes) {
  if (::isatty(STDERR_FILENO) == 0 || std::chrono::steady_clock::now() < first_drawn_at_) return;
  drawn_ = true;
  std::string line = label_;
  if (total_bytes > 0) {
    constexpr size_t kWidth = 30;
    const double share =
        std::min(1.0, static_cast<double>(done_bytes) / static_cast<double>(total_bytes));
    const std::string filled(static_cast<size_t>(share * kWidth), '#');
    line += fmt::format(" [{:.<{}}] {} of {}", filled, kWidth, format_size(done_bytes),
                        format_size(total_bytes));
  } else {
    line += done_bytes > 0 ? " " + format_size(done_bytes) : "...";
  }
  (void)std::fputs((std::string(kWipeLine) + line).c_str(), stderr);
}

}  // namespace ckptfs::cli
