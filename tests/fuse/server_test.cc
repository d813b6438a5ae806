#include "ckptfs/fuse/server.h"

#include "ckptfs/base/text.h"
#include "ckptfs/fuse/mounts.h"
#include "support/data.h"
#include "support/test_volume.h"

namespace ckptfs::test {
namespace {

using ::testing::IsSubstring;

class ServerTest : public VolumeTest {
 protected:
  std::string ask(const std::string& request, const fs::Caller& caller = {.uid = ::geteuid()}) {
    fuse::Server server(*volume_);
    const auto conversation = must(server.start(caller, fs::kRoot, request));
    std::string reply;
    for (fuse::ControlPacket packet; packet.state != fuse::ControlPacket::last;) {
      packet = conversation->receive();
      reply.append(packet.text.data(), packet.length);
    }
    return reply;
  }
};

TEST_F(ServerTest, MalformedRequestsGetAnError) {
  for (const std::string& bad : {std::string(), std::string("[1]"), std::string(8000, '['),
                                 std::string(R"({"command":7})"), std::string("{\"\xff\"")}) {
    EXPECT_PRED_FORMAT2(IsSubstring, R"({"error":)", ask(bad));
  }
  EXPECT_PRED_FORMAT2(IsSubstring, "no command 'fly'", ask(R"({"command":"fly"})"));
}

TEST_F(ServerTest, OtherUsersMayNotRunWhatCoversTheWholeStore) {
  const fs::Caller stranger{.uid = ::geteuid() + 1};
  for (const char* command : {"gc", "check"}) {
    EXPECT_PRED_FORMAT2(IsSubstring, "only root",
                        ask(fmt::format(R"({{"command":"{}"}})", command), stranger));
  }
  EXPECT_PRED_FORMAT2(IsSubstring, R"("durable":true)", ask(R"({"command":"sync"})", stranger));
}

TEST_F(ServerTest, DuCountsHardLinksOnceAndCopiesAsDuplicates) {
  save("a", random_bytes(100000, 1));
  save("copy", random_bytes(100000, 1));
  must(tree().link(id_of("a"), place_of("link")));
  const std::string reply = ask(R"({"command":"du"})");
  EXPECT_PRED_FORMAT2(IsSubstring, R"("files":2,"written_bytes":200000)", reply);
  EXPECT_PRED_FORMAT2(IsSubstring, R"("deduplication":100000)", reply);
}

TEST_F(ServerTest, ALongReplyArrivesInPartsWithItsListCut) {
  for (int i = 0; i < 1100; ++i) save("file-" + std::to_string(i), random_bytes(5000, 1));
  reopen();
  std::filesystem::remove(pack_paths().at(0));
  const std::string reply = ask(R"({"command":"check"})");
  EXPECT_PRED_FORMAT2(IsSubstring, R"("damaged_count":1100)", reply);
  EXPECT_EQ(std::count(reply.begin(), reply.end(), '{'), 2 + 1000);
  EXPECT_TRUE(reply.ends_with("}}"));
}

TEST_F(ServerTest, ConversationsAreBounded) {
  fuse::Server server(*volume_);
  std::vector<std::unique_ptr<fuse::Conversation>> held(fuse::Server::kMaxConversations);
  for (auto& conversation : held) conversation = must(server.start({}, fs::kRoot, ""));
  EXPECT_TRUE(fails_with(server.start({}, fs::kRoot, ""), Errc::busy));
  held.pop_back();
  EXPECT_TRUE(fails_with(server.start({.uid = 54321}, fs::kRoot, ""), Errc::busy));
  EXPECT_TRUE(server.start({}, fs::kRoot, ""));
}

TEST(Mounts, PathsResolveAsFarAsTheyExist) {
  const TempDirectory directory;
  const std::string real = fuse::resolve_path(directory.path());
  std::filesystem::create_directory_symlink(real, directory / "link");
  EXPECT_EQ(fuse::resolve_path(directory / "link/new/./deeper/"), real + "/new/deeper");
  EXPECT_TRUE(is_within("/mnt/a/b", "/mnt/a"));
  EXPECT_FALSE(is_within("/mnt/ab", "/mnt/a"));
}

}  // namespace
}  // namespace ckptfs::test
