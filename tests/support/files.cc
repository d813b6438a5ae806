#include "support/files.h"

#include <filesystem>
#include <fstream>
#include <map>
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

void copy_while_still(const std::string& from, const std::string& to) {
  namespace stdfs = std::filesystem;
  const auto sizes = [&] {
    std::map<stdfs::path, uint64_t> found;
    for (const auto& entry : stdfs::recursive_directory_iterator(from)) {
      if (entry.path().filename().native().starts_with("reserve")) continue;
      found[entry.path().lexically_relative(from)] = entry.is_directory() ? 0 : entry.file_size();
    }
    return found;
  };
  const bool copied = eventually([&] {
    try {
      stdfs::remove_all(to);
      const auto before = sizes();
      stdfs::create_directory(to);
      for (const auto& [name, size] : before) {
        stdfs::is_directory(from / name) ? stdfs::create_directory(to / name)
                                         : stdfs::copy_file(from / name, to / name);
      }
      return sizes() == before;
    } catch (const stdfs::filesystem_error&) {
      return false;  // A file went meanwhile.
    }
  });
  if (!copied) throw std::runtime_error("cannot copy " + from);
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
