#pragma once

#include <cstdint>
#include <string>
#include <vector>

// Seeded test data.
namespace ckptfs::test {

std::string random_bytes(size_t size, uint64_t seed);

// The bytes of `count` fp32 values, normally distributed as a model's weights are.
std::string random_weights(size_t count, uint64_t seed);

// Those values after a small random step.
std::string trained(std::string weights, uint64_t seed);

// A safetensors file of fp32 tensors. A longer `note` shifts them all.
std::string safetensors_file(const std::vector<std::string>& tensors, const std::string& note = "");

}  // namespace ckptfs::test
