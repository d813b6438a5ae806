#pragma once

#include <cstdint>
#include <cstdlib>
#include <string>

namespace ckptfs::test {

// A number from the environment, by which a soak makes a test longer.
inline uint64_t setting(const char* name, uint64_t otherwise) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::stoull(text) : otherwise;
}

}  // namespace ckptfs::test
