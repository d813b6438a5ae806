#include "scan.h"
#include "support/data.h"
#include "support/test_volume.h"

// Cuts under the order in which writers really write.
namespace ckptfs::test {
namespace {

using namespace std::string_literals;

std::string local_header(uint64_t size) {
  return "PK\3\4\x14\0"s + std::string(12, '\0') + little_endian(size, 4) + little_endian(size, 4) +
         little_endian(5, 4) + "a.npy";
}

std::string npy(const std::string& bytes) {
  const std::string header = "{'descr': '|u1', 'fortran_order': False, 'shape': (" +
                             std::to_string(bytes.size()) + ",), }";
  return "\x93NUMPY\1\0"s + little_endian(header.size(), 2) + header + bytes;
}

class Cuts : public VolumeTest {
 protected:
  // Like np.savez, it mends each header once the array is written. Returns the store's growth.
  uint64_t savez(const std::string& path, const std::vector<std::string>& arrays) {
    const uint64_t before = pack_bytes();
    auto handle = start_writing(path);
    std::string file;
    for (const std::string& array : arrays) {
      const std::string entry = npy(array);
      write(*handle, file.size(), local_header(0) + entry);
      write(*handle, file.size(), local_header(entry.size()));
      file += local_header(entry.size()) + entry;
    }
    close(std::move(handle));
    must(tree().sync());
    EXPECT_TRUE(load(path) == file);
    return pack_bytes() - before;
  }
};

TEST_F(Cuts, FallAtTensorsAfterTheFirstHeaderIsMended) {
  const std::string large = random_bytes(12 * kMiB, 1);
  const std::string a = random_bytes(100'000, 2);
  const std::string b = random_bytes(100'000, 3);
  savez("first.npz", {large, a, b});
  EXPECT_LT(savez("second.npz", {large, b, a}), a.size() / 4);
}

}  // namespace
}  // namespace ckptfs::test
