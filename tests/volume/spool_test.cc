#include <sys/mman.h>

#include <filesystem>

#include "ckptfs/base/descriptor.h"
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
    gate_->wait_until_reached();
    const std::string copy = directory_ / "copy";
    copy_while_still(path_, copy);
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

class SyncingWriterTest : public SpoolTest {
 protected:
  // As under a supervisor.
  SyncingWriterTest() {
    config_.handover = handover_.get();
    config_.store.buffer_size = 64 * kMiB;
    reopen();
  }
  ~SyncingWriterTest() override { volume_.reset(); }

  // Returns whether any of the file's bytes went to the spool. Packs wait for that if `expected`.
  bool spools(const std::string& name, bool expected) {
    must(tree().sync());
    const auto copied = std::make_shared<std::atomic<bool>>(false);
    disk_.set_hook([copied, expected](Call call, const std::string& path) {
      if (call == Call::write && path.ends_with(".data")) *copied = true;
      if (expected && call == Call::sync && path.ends_with(".pack"))
        (void)eventually([&] { return copied->load(); });
      return Status();
    });
    const size_t size = 9 * kMiB;
    save(name, name.ends_with(".safetensors")
                   ? safetensors_file({random_weights(size / 4, ++seed_)})
                   : random_bytes(size, ++seed_));
    return *copied;
  }

  void sync_as(const fs::Caller& caller, const std::string& name) {
    must(must(files().open(caller, id_of(name), {})).handle->sync());
  }

  const Descriptor memory_{::memfd_create("handover", MFD_CLOEXEC)};
  const std::unique_ptr<Handover> handover_ = must(Handover::open(memory_.get(), false));
  uint64_t seed_ = 0;
};

TEST_F(SyncingWriterTest, ItsNextSaveGoesStraightToPacks) {
  for (const std::string name : {"state.bin", "model.safetensors"}) {
    EXPECT_TRUE(spools("first-" + name, true));
    sync_as(kWriter, "first-" + name);
    EXPECT_FALSE(spools(name, false));
    EXPECT_EQ(volume_->status().queued_changes, 0);
  }
  EXPECT_TRUE(spools("after one that was not synced", true));
}

TEST_F(SyncingWriterTest, ASyncByAnotherThreadMakesNoCloseWait) {
  EXPECT_TRUE(spools("first", true));
  sync_as({.thread = kWriter.thread + 1}, "first");
  EXPECT_TRUE(spools("second", true));
}

TEST_F(SyncingWriterTest, TheStoresOwnSyncsDoNotStopTheCopyingAhead) {
  save("first", random_bytes(9 * kMiB, 1));
  stall_packs();  // Which syncs.
  store().trim_spool();
  auto writer = start_writing("second");
  write(*writer, 0, random_bytes(32 * kMiB, 2));
  EXPECT_TRUE(eventually([&] { return store().activity().spooled_bytes > 4 * kMiB; }));
  gate_->open();
  close(std::move(writer));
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
