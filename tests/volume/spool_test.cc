#include <filesystem>

#include "support/data.h"
#include "support/files.h"
#include "support/gate.h"
#include "support/test_volume.h"

namespace ckptfs::test {
namespace {

using Call = FaultyDisk::Call;

class SpoolTest : public VolumeTest {
 protected:
  SpoolTest() : VolumeTest(/*shared=*/false) {}

  // Nothing of a file with chunks becomes durable until die().
  void stall_packs() {
    must(tree().sync());
    disk_.set_hook([gate = gate_](Call call, const std::string& path) {
      if (call == Call::sync && path.ends_with(".pack")) gate->pass();
      return Status();
    });
  }

  // Goes on with a copy of the folder, after `harm` has been done to its spool's data.
  void die(const std::function<void(const std::string& path)>& harm) {
    gate_->wait_until_reached();  // Until then the folder changes, and a copy would mix moments.
    const std::string copy = directory_ / "copy";
    std::filesystem::copy(path_, copy, std::filesystem::copy_options::recursive);
    gate_->open();
    for (const auto& file : std::filesystem::directory_iterator(copy + "/spool")) {
      if (file.path().extension() == ".data") harm(file.path());
    }
    path_ = copy;
    reopen();
  }

  const std::shared_ptr<Gate> gate_ = std::make_shared<Gate>();
  const std::string bytes_ = random_bytes(3 * kMiB, 1);
};

TEST_F(SpoolTest, WhatWasClosedIsFinishedByTheNextProcess) {
  stall_packs();
  save("temporary", bytes_);
  must(tree().rename(kWriter, place_of("temporary"), place_of("model"), fs::RenameMode::replace));
  die([](const std::string&) {});
  EXPECT_FALSE(exists("temporary"));
  EXPECT_TRUE(load("model") == bytes_);
  reopen();
  EXPECT_TRUE(std::filesystem::is_empty(path_ + "/spool"));
}

TEST_F(SpoolTest, NothingThatFollowsATornFileComesBack) {
  save("model", "old");
  stall_packs();
  save("model", bytes_);
  save("done", "");
  die([](const std::string& path) { flip_byte(path, 1000); });
  EXPECT_EQ(load("model"), "old");
  EXPECT_FALSE(exists("done"));
}

TEST_F(SpoolTest, WhatTheSpoolDoesNotTakeIsDurableBeforeItReturns) {
  for (const std::string suffix : {".data", ".journal"}) {
    disk_.set_hook([suffix](Call call, const std::string& path) {
      return call == Call::write && path.ends_with(suffix) ? fail(Errc::no_space, "full")
                                                           : Status();
    });
    const std::string bytes = random_bytes(3 * kMiB, suffix.size());
    save(suffix, bytes);
    const ContentId content = stat(suffix).content;
    EXPECT_TRUE(must(store().content(content))->ready());
  }
  EXPECT_EQ(volume_->status().queued_changes, 0);
}

}  // namespace
}  // namespace ckptfs::test
