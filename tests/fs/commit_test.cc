#include "ckptfs/fs/records.h"
#include "support/data.h"
#include "support/files.h"
#include "support/gate.h"
#include "support/test_volume.h"

namespace ckptfs::test {
namespace {

class CommitTest : public VolumeTest {
 protected:
  fs::Inode record(const std::string& path) {
    return must(fs::load_inode(volume_->records(), id_of(path)));
  }
};

TEST_F(CommitTest, AMarkerNeverOutlivesTheFileClosedBeforeIt) {
  save("old", "old checkpoint");
  must(tree().sync());
  Gate gate;
  disk_.set_hook([&](FaultyDisk::Call call, const std::string& path) -> Status {
    if (call == FaultyDisk::Call::sync && path.ends_with(".pack")) gate.pass();
    return {};
  });
  save("new", random_bytes(kMiB, 1));
  save("latest", "new");
  must(tree().unlink({}, place_of("old")));
  gate.wait_until_reached();
  crash();
  gate.open();
  crashed_.clear();
  EXPECT_FALSE(exists("latest"));
  EXPECT_EQ(load("old"), "old checkpoint");
}

TEST_F(CommitTest, ATruncatedFileKeepsItsOldBytesUntilItCommits) {
  save("model", "old");
  const auto writer = start_writing("model");
  write(*writer, 0, random_bytes(3 * kMiB, 1));
  EXPECT_EQ(stat("model").size, 3 * kMiB);
  must(tree().sync());
  crash();
  EXPECT_EQ(load("model"), "old");
  EXPECT_FALSE(record("model").unfinished);
}

TEST_F(CommitTest, AFileThatNeverCommittedIsMarked) {
  const auto writer = start_writing("model");
  write(*writer, 0, "half");
  must(tree().sync());
  crash();
  EXPECT_TRUE(record("model").unfinished);
  save("model", "whole");
  EXPECT_FALSE(record("model").unfinished);
}

TEST_F(CommitTest, ARenameBeforeTheCloseCarriesTheBytes) {
  const auto writer = start_writing("tmp");
  must(writer->resize(kWriter, 5));
  write(*writer, 0, "bytes");
  must(tree().rename({}, place_of("tmp"), place_of("model"), fs::RenameMode::replace));
  must(tree().sync());
  crash();
  EXPECT_EQ(load("model"), "bytes");
}

TEST_F(CommitTest, OnlyAWritersCloseCommits) {
  processes_.threads[101] = kWriter.thread;
  const auto writer = start_writing("file");
  write(*writer, 0, "bytes");
  must(writer->flush({.thread = 200}));  // A forked child.
  EXPECT_EQ(record("file").size, 0U);
  must(writer->flush({.thread = 101}));  // Another thread of the writer.
  EXPECT_EQ(record("file").size, 5U);
}

TEST_F(CommitTest, ATruncationClosedUnwrittenCommitsBeforeTheNextChange) {
  save("file", "old");
  const auto shell = start_writing("file");
  must(shell->flush(kWriter));
  EXPECT_EQ(record("file").size, 3U);
  mkdir("next");
  EXPECT_EQ(record("file").size, 0U);
}

TEST_F(CommitTest, AWriteAfterTheShellsCloseIsNotCommittedEarly) {
  save("file", "old");
  const auto shell = start_writing("file");
  must(shell->flush(kWriter));
  must(shell->write({.thread = 200}, 0, bytes_of("half written")));
  mkdir("next");
  EXPECT_EQ(record("file").size, 3U);
}

TEST_F(CommitTest, AMappingWrittenBackAfterTheCloseCommitsBeforeTheNextChange) {
  const auto mapped = start_writing("array");
  must(mapped->flush(kWriter));
  must(mapped->write({.writes_back_mapping = true}, 0, bytes_of("page")));
  mkdir("marker");
  EXPECT_EQ(record("array").size, 4U);
}

TEST_F(CommitTest, WhatAKilledWriterLeavesIsMarkedEvenIfRenamedAtOnce) {
  const auto writer = start_writing("model");
  write(*writer, 0, random_bytes(2 * kMiB, 1));
  processes_.killed = kWriter.thread;
  must(writer->flush(kWriter));
  must(tree().rename({}, place_of("model"), place_of("moved"), fs::RenameMode::replace));
  must(writer->release());
  EXPECT_TRUE(record("moved").unfinished);
  EXPECT_EQ(stat("moved").size, 2 * kMiB);
}

TEST_F(CommitTest, ALateReleaseDoesNotCommitAnotherHandlesOverwrite) {
  const auto first = start_writing("model");
  write(*first, 0, "old");
  must(first->flush(kWriter));
  const auto second = start_writing("model");
  write(*second, 0, "half of the new");
  must(first->release());
  EXPECT_EQ(record("model").size, 3U);
}

TEST_F(CommitTest, ATimeSetOnUncommittedBytesWaitsForThem) {
  save("copy", "old");
  const Timestamp old = record("copy").modified;
  const auto writer = start_writing("copy");
  write(*writer, 0, "new");
  must(tree().change(id_of("copy"), {.modified = Timestamp{5}}));
  EXPECT_EQ(stat("copy").modified, Timestamp{5});
  EXPECT_EQ(record("copy").modified, old);
}

TEST_F(CommitTest, TimesSetBeforeTheCloseStand) {
  auto writer = start_writing("copy");
  write(*writer, 0, "bytes");
  must(tree().change(id_of("copy"), {.modified = Timestamp{-5, 999999999}}));
  close(std::move(writer));
  reopen();
  EXPECT_EQ(stat("copy").modified, (Timestamp{-5, 999999999}));
}

TEST_F(CommitTest, WithDurabilityCloseNothingIsLeftQueued) {
  config_.filesystem.durability = fs::Durability::close;
  reopen();
  save("file", random_bytes(kMiB, 1));
  crash();
  EXPECT_TRUE(load("file") == random_bytes(kMiB, 1));
}

TEST_F(CommitTest, OnlyLogsCommitOnTheTimer) {
  config_.filesystem.log_interval = std::chrono::milliseconds(20);
  reopen();
  save("overwritten", random_bytes(100, 1));
  std::vector<std::unique_ptr<fs::Handle>> writers;
  const auto begin = [&](const char* path, uint64_t offset, const std::string& bytes) {
    writers.push_back(start_writing(path));
    write(*writers.back(), offset, bytes);
  };
  begin("overwritten", 0, "text over binary");
  begin("checkpoint", 0, safetensors_file({random_weights(100, 1)}).substr(0, 200));
  begin("scattered", 10, "not at the end");
  begin("log", 0, "");
  for (uint64_t line = 0; line < 3; ++line) {
    write(*writers.back(), 5 * line, "line\n");
    EXPECT_TRUE(eventually([&] { return record("log").size == 5 * (line + 1); }));
  }
  EXPECT_EQ(record("overwritten").size, 100U);
  EXPECT_EQ(record("checkpoint").size, 0U);
  EXPECT_EQ(record("scattered").size, 0U);
}

}  // namespace
}  // namespace ckptfs::test
