#pragma once

#include <cstdint>
#include <string>

// Seeded test data.
namespace ckptfs::test {

std::string random_bytes(size_t size, uint64_t seed);

// The bytes of `count` fp32 values, normally distributed as a model's weights are.
std::string random_weights(size_t count, uint64_t seed);

}  // namespace ckptfs::test
