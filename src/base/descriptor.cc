#include "ckptfs/base/descriptor.h"

#include <array>
#include <cerrno>
#include <filesystem>

namespace ckptfs {

std::vector<int> open_descriptors() {
  std::vector<int> numbers;
  std::error_code unlisted;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/thread-self/fd", unlisted))
    numbers.push_back(std::stoi(entry.path().filename()));
  return numbers;
}

Result<size_t> read_at(const Descriptor& file, uint64_t offset, std::span<uint8_t> into) {
  size_t done = 0;
  while (done < into.size()) {
    const ssize_t count =
        ::pread(file.get(), &into[done], into.size() - done, static_cast<off_t>(offset + done));
    if (count == 0) break;
    if (count < 0 && errno != EINTR) return fail_errno(errno, "cannot read the file");
    done += static_cast<size_t>(std::max<ssize_t>(count, 0));
  }
  return done;
}

std::string read_to_end(const Descriptor& from, size_t limit) {
  std::string text;
  std::array<char, 4096> part{};
  while (text.size() < limit) {
    const ssize_t count =
        ::read(from.get(), part.data(), std::min(part.size(), limit - text.size()));
    if (count > 0) text.append(part.data(), count);
    if (count == 0 || (count < 0 && errno != EINTR)) break;
  }
  return text;
}

}  // namespace ckptfs
