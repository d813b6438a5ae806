#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <string>
#include <utility>

#include "ckptfs/base/bytes.h"
#include "ckptfs/formats/judge.h"
#include "support/expect.h"

namespace ckptfs::test {

// A file of any size. It reads as zeros wherever nothing was added.
struct File {
  std::string name;
  std::map<uint64_t, std::string> parts;
  uint64_t size = 0;
  uint64_t holes = 0;
  uint64_t writers = 0;
  uint64_t bytes_read = 0;

  File& add(std::string_view bytes) {
    parts[size] = bytes;
    return jump(bytes.size());
  }

  File& jump(uint64_t length) {
    size += length;
    return *this;
  }

  std::string read(uint64_t offset, size_t length) {
    EXPECT_LE(length, 64 * kKiB);
    EXPECT_LE(offset + length, size);
    bytes_read += length;
    std::string bytes(length, '\0');
    auto part = parts.upper_bound(offset);
    if (part != parts.begin()) --part;
    for (; part != parts.end() && part->first < offset + length; ++part) {
      const uint64_t from = std::max(offset, part->first);
      const uint64_t to = std::min(offset + length, part->first + part->second.size());
      if (from < to) part->second.copy(&bytes[from - offset], to - from, from - part->first);
    }
    return bytes;
  }

  formats::Judgement judge() {
    bytes_read = 0;
    const auto reader = [&](uint64_t offset, size_t length) { return read(offset, length); };
    return must(formats::judge({name, size, size - holes, writers, reader}));
  }

  // Such as "whole zip" or "torn tar". Empty without a format.
  std::string verdict() {
    const formats::Judgement found = judge();
    return found.format.empty() ? ""
                                : (found.whole ? "whole " : "torn ") + std::string(found.format);
  }

  std::string verdict_if_cut_to(uint64_t length) {
    const uint64_t full = std::exchange(size, length);
    std::string found = verdict();
    size = full;
    return found;
  }
};

inline std::string verdict(const std::string& name, std::string_view bytes) {
  return File{name}.add(bytes).verdict();
}

inline bool holds_tensors(const std::string& name, std::string_view bytes) {
  return File{name}.add(bytes).judge().holds_tensors;
}

}  // namespace ckptfs::test
