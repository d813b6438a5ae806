#include <random>

#include "history/fixture.h"

namespace ckptfs::test {
namespace {

class VersionsTest : public HistoryTest {
 protected:
  std::map<std::string, std::string> contents(const std::string& directory) {
    std::map<std::string, std::string> found;
    for (uint64_t cookie = 2;;) {
      const auto entries = must(files().list(id_of(directory), cookie, 37));
      if (entries.empty()) return found;
      for (const auto& entry : entries)
        EXPECT_TRUE(found.emplace(entry.name, load(directory + "/" + entry.name)).second);
      cookie = entries.back().cookie;
    }
  }
};

TEST_F(VersionsTest, EachVersionOfAGrowingAndShrinkingDirectoryStaysAsItWas) {
  mkdir("d");
  std::mt19937 random(1);
  std::map<std::string, std::string> now;
  std::vector<std::map<std::string, std::string>> past;
  for (int round = 0; round < 8; ++round) {
    for (int step = 0; step < (round < 4 ? 700 : 2500); ++step) {
      const std::string name = std::to_string(random() % 900);
      if (round < 4 || step == 0) {
        save("d/" + name, now[name] = fmt::format("{} {}", round, step));
      } else if (now.erase(name) > 0) {
        must(files().unlink({}, place_of("d/" + name)));
      }
    }
    pass();
    past.push_back(now);
  }
  for (size_t i = 0; i < past.size(); ++i)
    EXPECT_TRUE(contents(fmt::format("d/.ckptfs/versions/{}", i + 1)) == past[i]) << i;
}

TEST_F(VersionsTest, OneChangedFileWritesLittleWhateverTheDirectorysSize) {
  mkdir("d");
  for (int i = 0; i < 5000; ++i) save("d/" + std::to_string(i), "x");
  pass();
  reopen();
  save("d/7", "changed");
  must(files().sync());
  const uint64_t before = logged_bytes();
  pass();
  must(files().sync());
  EXPECT_LT(logged_bytes() - before, 8 * kKiB);
  EXPECT_EQ(load(".ckptfs/versions/2/d/7"), "changed");
}

TEST_F(VersionsTest, ChangesFromBeforeACrashStillGetTheirVersion) {
  save("file", "bytes");
  must(files().sync());
  crash();
  pass();
  EXPECT_EQ(load(".ckptfs/versions/1/file"), "bytes");
}

TEST_F(VersionsTest, NothingSettlesAtOnceAndALogNeverDoes) {
  save("log", "one\n");
  must(history().tick());
  EXPECT_EQ(versions(""), Names{});
  pass();
  auto appender = must(files().open(kWriter, id_of("log"), {.write = true, .append = true})).handle;
  write(*appender, 4, "two\n");
  close(std::move(appender));
  pass();
  EXPECT_EQ(versions(""), Names{"1"});
  save("other", "");
  pass();
  EXPECT_EQ(load(".ckptfs/versions/2/log"), "one\ntwo\n");
}

TEST_F(VersionsTest, AFreshCheckpointIsVersionedBeforeItIsLost) {
  mkdir("checkpoint-1");
  save("checkpoint-1/config.json", "{}");
  save("checkpoint-1/model.safetensors", model(1));
  for (const char* path : {"checkpoint-1/config.json", "checkpoint-1/model.safetensors"})
    must(files().unlink({}, place_of(path)));
  must(files().remove_directory(place_of("checkpoint-1")));
  pass();
  EXPECT_EQ(load(".ckptfs/versions/1/checkpoint-1/config.json"), "{}");
  EXPECT_TRUE(load(".ckptfs/versions/1/checkpoint-1/model.safetensors") == model(1));
}

TEST_F(VersionsTest, RemovingAnUnversionedRunCutsOneVersionWithAllOfIt) {
  mkdir("run");
  for (uint64_t step = 0; step < 5; ++step) {
    mkdir(fmt::format("run/step-{}", step));
    save(fmt::format("run/step-{}/model.safetensors", step), model(step));
  }
  pass();
  pass(8 * 86400);
  for (int step = 0; step < 5; ++step)
    must(files().unlink({}, place_of(fmt::format("run/step-{}/model.safetensors", step))));
  const auto kept = must(history::list_versions(about("")));
  ASSERT_EQ(kept.size(), 1U);
  EXPECT_EQ(kept[0].files, 5U);
}

TEST_F(VersionsTest, TheVersionThatUndoesARestoreHoldsEverythingAndLasts) {
  mkdir("scratch");
  save("scratch/file", "bytes");
  set_policy("scratch", {.max_age = 0});
  pass();
  must(history::set_policy(about("scratch"), {.inherit = true}));
  const auto restore = [&](uint64_t version) {
    return must(history::restore(about(""), std::to_string(version), {}, [](const auto&) {}))
        .undo_version;
  };
  const uint64_t undo = restore(1);
  EXPECT_FALSE(exists("scratch"));
  pass();
  pass(6 * 86400);
  const uint64_t redo = restore(undo);
  EXPECT_EQ(load("scratch/file"), "bytes");
  pass(2 * 86400);
  restore(redo);
  EXPECT_FALSE(exists("scratch"));
}

TEST_F(VersionsTest, AKilledWritersFileIsPutBackEvenAfterItsTruncationCommitted) {
  save("model.safetensors", model(1));
  const auto writer = start_writing("model.safetensors");
  must(writer->flush(kWriter));
  mkdir("commits-the-truncation");
  write(*writer, 0, model(2).substr(0, 9000));
  processes_.killed = kWriter.thread;
  must(writer->flush(kWriter));
  EXPECT_TRUE(fails_with(writer->write({.thread = 200}, 9000, bytes_of("more")), Errc::io));
  must(writer->release());
  EXPECT_TRUE(load("model.safetensors") == model(1));
  EXPECT_TRUE(load(".ckptfs/interrupted/1-model.safetensors") == model(2).substr(0, 9000));
  pass(8 * 86400);
  EXPECT_FALSE(exists(".ckptfs/interrupted/1-model.safetensors"));
}

}  // namespace
}  // namespace ckptfs::test
