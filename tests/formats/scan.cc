#include "scan.h"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "ckptfs/base/disk.h"
#include "ckptfs/base/hash.h"
#include "support/expect.h"

namespace ckptfs::test {

std::string fixture(const std::string& name) {
  return must(read_small_file(system_disk(), FORMAT_FIXTURES "/" + name, 64 * kKiB));
}

std::string little_endian(uint64_t value, size_t width) {
  std::string bytes;
  for (; bytes.size() < width; value >>= 8) bytes += static_cast<char>(value);
  return bytes;
}

formats::Scanner scan(std::string_view file, size_t piece_size) {
  formats::Scanner scanner;
  size_t checked = 0;
  uint64_t last_end = 0;
  while (!scanner.done() && scanner.position() < file.size()) {
    const uint64_t start = scanner.position();
    const Bytes source = bytes_of(file.substr(start, piece_size));
    scanner.feed(std::vector<uint8_t>(source.begin(), source.end()));
    EXPECT_GE(scanner.position(), start + source.size());
    EXPECT_GE(scanner.tensors().size(), checked);
    for (; checked < scanner.tensors().size(); ++checked) {
      const formats::Tensor& tensor = scanner.tensors()[checked];
      EXPECT_GT(tensor.offset, start) << "it came late";
      EXPECT_GE(tensor.offset, last_end);
      last_end = tensor.offset + tensor.size;
      EXPECT_GT(last_end, tensor.offset);
    }
    EXPECT_GE(scanner.position(), last_end) << "it wants a tensor's bytes";
  }
  if (scanner.whole(file.size())) {
    EXPECT_NE(scanner.format(), "");
    EXPECT_LE(last_end, file.size());
  }
  return scanner;
}

std::string outcome(const formats::Scanner& scanner, uint64_t file_size) {
  std::string text = fmt::format("'{}' whole {} done {}\n", scanner.format(),
                                 scanner.whole(file_size), scanner.done());
  for (const auto& [name, offset, size, element] : scanner.tensors()) {
    text += fmt::format("{} {} {} {} {}\n", name, offset, size, element.width, element.is_float);
  }
  return text;
}

std::vector<std::string> found_tensors(const std::vector<formats::Tensor>& tensors,
                                       std::string_view file) {
  std::vector<std::string> lines;
  lines.reserve(tensors.size());
  for (const auto& [name, offset, size, element] : tensors) {
    lines.push_back(fmt::format("{} {} {:d} {}", name, element.width, element.is_float,
                                to_hex(bytes_of(file.substr(offset, size)))));
  }
  std::ranges::sort(lines);
  return lines;
}

std::vector<std::string> expected_tensors(const std::string& fixture_name) {
  std::istringstream text(fixture(fixture_name + ".tensors"));
  std::vector<std::string> lines;
  for (std::string line; std::getline(text, line);) lines.push_back(line);
  std::ranges::sort(lines);
  return lines;
}

void expect_given_up(const std::string& file) {
  const auto scanner = scan(file);
  EXPECT_TRUE(scanner.done());
  EXPECT_TRUE(scanner.tensors().empty());
  EXPECT_FALSE(scanner.names_tensors());
}

}  // namespace ckptfs::test
