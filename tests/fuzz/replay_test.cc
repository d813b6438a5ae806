// Runs each target on its seeds and on seeded mutations of them, with any compiler.

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <random>

#include "support/temp_directory.h"
#include "target.h"

namespace ckptfs::fuzz {
namespace {

constexpr unsigned kSecondsOfAHang = 120;

// The lowest numbers give the seeds as they are.
std::string input_of(const Seeds& seeds, uint64_t number) {
  if (number < seeds.size()) return seeds[number];
  std::mt19937_64 random(number);
  std::string input = seeds[random() % seeds.size()];
  for (uint64_t edits = 1 + random() % 3; edits > 0 && !input.empty(); --edits) {
    // Headers are at the start.
    const size_t at =
        random() % (random() % 4 == 0 ? std::min<size_t>(input.size(), 32) : input.size());
    const size_t length = 1 + random() % 8;
    const std::string& other = seeds[random() % seeds.size()];
    switch (random() % 8) {
      case 0: input[at] = static_cast<char>(random()); break;
      case 1: input[at] = static_cast<char>(input[at] ^ 1 << (length - 1)); break;
      case 2: input[at] = static_cast<char>(input[at] + (length % 2 == 0 ? 1 : -1)); break;
      case 3: input.replace(at, length, length, random() % 2 == 0 ? '\0' : '\xff'); break;
      case 4: input.replace(at, 1, WireWriter().varint(UINT64_MAX >> random() % 64).take()); break;
      case 5: input.erase(at, length); break;
      case 6: input.insert(at, other.substr(random() % other.size(), length)); break;
      default: input.replace(at, input.size(), other.substr(std::min(at, other.size())));
    }
  }
  return input;
}

// Requests sync packs, and an export syncs the whole filesystem that it writes to.
void prefer_memory_for_files() {
  std::error_code missing;
  const uint64_t room = std::filesystem::space("/dev/shm", missing).available;
  if (!missing && room >= kGiB) ::setenv("TMPDIR", "/dev/shm", /*replace=*/0);
}

// In a child, so that the input can be named however it ends: by a signal, a sanitizer or a hang.
void replay(const Target& target, uint64_t mutations) {
  prefer_memory_for_files();
  const test::TempDirectory temporary;
  void* shared =
      ::mmap(nullptr, sizeof(uint64_t), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  ASSERT_NE(shared, MAP_FAILED);
  volatile uint64_t& current = *static_cast<uint64_t*>(shared);
  std::fflush(nullptr);
  const pid_t child = ::fork();
  if (child == 0) {
    [&]() noexcept {  // NOLINT(bugprone-exception-escape): a throw is to abort.
      ::setenv("TMPDIR", temporary.path().c_str(), 1);
      const Seeds seeds = target.seeds();
      const char* given = std::getenv("CKPTFS_SEED");
      const uint64_t first = given != nullptr ? std::stoull(given) : 0;
      for (uint64_t number = first; number < first + seeds.size() + mutations; ++number) {
        current = number;
        ::alarm(kSecondsOfAHang);
        target.run(input_of(seeds, number));
      }
      std::exit(0);
    }();
  }
  int status = -1;
  ::waitpid(child, &status, 0);
  EXPECT_EQ(status, 0) << "CKPTFS_SEED=" << current << " starts at the input that failed";
  ::munmap(shared, sizeof(uint64_t));
}

TEST(Fuzz, Layouts) { replay(formats_target, 3000); }
TEST(Fuzz, Tensors) { replay(tensors_target, 3000); }
TEST(Fuzz, Names) { replay(names_target, 3000); }
TEST(Fuzz, Codec) { replay(codec_target, 3000); }
TEST(Fuzz, Packs) { replay(packs_target, 5000); }
TEST(Fuzz, Records) { replay(records_target, 10000); }
TEST(Fuzz, Control) { replay(control_target, 1000); }
TEST(Fuzz, Buckets) { replay(buckets_target, 3000); }
TEST(Fuzz, Recovery) { replay(recovery_target, 5000); }
TEST(Fuzz, Mending) { replay(mending_target, 5000); }
TEST(Fuzz, Text) { replay(text_target, 5000); }

}  // namespace
}  // namespace ckptfs::fuzz
