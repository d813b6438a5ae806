#include "fuse/requests/direct_writes.h"

#include <random>

#include "support/expect.h"

namespace ckptfs::test {
namespace {

TEST(DirectWritesTest, AWriteBackSkipsExactlyWhatTheKernelHasNotSeen) {
  constexpr size_t kSize = 64;
  const std::string bytes(kSize, 'x');
  std::mt19937_64 random(1);  // NOLINT(cert-msc*)
  fuse::DirectWrites direct;
  std::string unseen(kSize, ' ');
  for (int step = 0; step < 5000; ++step) {
    const size_t offset = random() % kSize;
    const size_t length = 1 + random() % std::min<size_t>(kSize - offset, 20);
    const Bytes part = bytes_of(bytes).first(length);
    if (step % 3 == 0) {
      must(direct.write(offset, part, [](uint64_t, Bytes) { return Status(); }));
      unseen.replace(offset, length, length, 'u');
    } else if (step % 3 == 1) {
      direct.note_cached(offset, length);
      unseen.replace(offset, length, length, ' ');
    } else {
      std::string skipped(kSize, 'u');
      must(direct.write_back(offset, part, [&](uint64_t at, Bytes written) {
        skipped.replace(at, written.size(), written.size(), ' ');
        return Status();
      }));
      ASSERT_EQ(skipped, std::string(offset, 'u') + unseen.substr(offset, length) +
                             std::string(kSize - offset - length, 'u'));
    }
  }
}

}  // namespace
}  // namespace ckptfs::test
