#include "support/files.h"

#include <filesystem>
#include <fstream>
#include <thread>

namespace ckptfs::test {

std::string read_file(const std::string& path) {
  std::string bytes(std::filesystem::file_size(path), '\0');
  std::ifstream(path).read(bytes.data(), static_cast<std::streamsize>(bytes.size()));
  return bytes;
}

void write_file(const std::string& path, const std::string& bytes) {
  std::filesystem::create_directories(std::filesystem::path(path).parent_path());
  std::ofstream(path) << bytes;
}

void spoil(const std::string& pack, uint64_t offset) {
  flip_byte(pack, offset);
  std::string bytes = read_file(pack);
  write_file(pack, bytes.replace(bytes.size() - 8, 8, 8, '\0'));
}

void flip_byte(const std::string& path, uint64_t offset) {
  std::string bytes = read_file(path);
  bytes.at(offset) ^= 0x55;
  write_file(path, bytes);
}

bool eventually(const std::function<bool()>& condition) {
  for (int tries = 0; tries < 12000; ++tries) {
    if (condition()) return true;
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return false;
}

}  // namespace ckptfs::test
