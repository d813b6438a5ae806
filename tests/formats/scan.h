#pragma once

#include <string>
#include <vector>

#include "ckptfs/formats/scanner.h"

namespace ckptfs::test {

std::string fixture(const std::string& name);

std::string little_endian(uint64_t value, size_t width);

// Feeds `file` as the store does, `piece_size` bytes at a time, and checks what the Scanner
// promises of every feed. Each piece is a copy that is freed at once.
formats::Scanner scan(std::string_view file, size_t piece_size = 1 << 20);

// All that a caller can learn of a file, as text to compare.
std::string outcome(const formats::Scanner& scanner, uint64_t file_size);

// Expects the scanner to finish without listing a tensor.
void expect_given_up(const std::string& file);

// Sorted lines as in a fixture's .tensors file, with the bytes found at each tensor's offset.
std::vector<std::string> found_tensors(const std::vector<formats::Tensor>& tensors,
                                       std::string_view file);
inline std::vector<std::string> found_tensors(const formats::Scanner& scanner,
                                              std::string_view file) {
  return found_tensors(scanner.tensors(), file);
}
std::vector<std::string> expected_tensors(const std::string& fixture_name);

}  // namespace ckptfs::test
