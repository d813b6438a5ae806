#include "ckptfs/base/child.h"

#include <fcntl.h>
#include <gtest/gtest.h>

#include <array>

#include "ckptfs/base/bytes.h"
#include "ckptfs/base/descriptor.h"
#include "support/expect.h"

namespace ckptfs::test {
namespace {

std::string output_of(const std::string& script, std::vector<std::string> variables = {}) {
  std::array<int, 2> ends{};
  EXPECT_EQ(::pipe(ends.data()), 0);
  const Descriptor from_child(ends[0]);
  const pid_t child =
      must(spawn({"sh", "-c", script}, {{ChildSetup::kNothing, ChildSetup::kNothing,
                                         ChildSetup::kNothing, Descriptor(ends[1]).get()},
                                        std::move(variables)}));
  std::string output = read_to_end(from_child, kKiB);
  EXPECT_EQ(wait_for_child(child), 0);
  return output;
}

TEST(Child, InheritsOnlyWhatItIsGiven) {
  const Descriptor stray(::fcntl(STDERR_FILENO, F_DUPFD, 50));
  EXPECT_EQ(output_of(fmt::format("test -e /proc/$$/fd/{} || echo closed >&3", stray.get())),
            "closed\n");
}

TEST(Child, GetsVariablesOverOurOwn) {
  EXPECT_EQ(output_of("echo $HOME $PATH >&3", {"HOME=elsewhere"}),
            fmt::format("elsewhere {}\n", std::getenv("PATH")));
}

TEST(Child, AMissingProgramIsAnError) {
  EXPECT_TRUE(run_quietly({"no-such-program"}).is(Errc::not_found));
}

}  // namespace
}  // namespace ckptfs::test
