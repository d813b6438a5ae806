// Makes FUZZ_TARGET a program of libFuzzer's. See tools/fuzz.

#include <cstdlib>
#include <fstream>

#include "target.h"

namespace {

const ckptfs::fuzz::Target& target = ckptfs::fuzz::FUZZ_TARGET;

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* /*count*/, char*** /*arguments*/) {
  const char* folder = std::getenv("CKPTFS_FUZZ_CORPUS");
  if (folder == nullptr) return 0;
  size_t number = 0;
  for (const std::string& seed : target.seeds()) {
    CHECK(std::ofstream(fmt::format("{}/seed-{}", folder, number++)) << seed);
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  target.run(ckptfs::text_of({data, size}));
  return 0;
}
