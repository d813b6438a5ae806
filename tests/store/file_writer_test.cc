#include <random>
#include <thread>

#include "support/data.h"
#include "support/test_volume.h"

namespace ckptfs::test {
namespace {

using store::ContentPtr;
using store::FileWriter;

class FileWriterTest : public VolumeTest {
 protected:
  std::shared_ptr<FileWriter> writer(const ContentPtr& base = nullptr) {
    return must(store().writer(base, nobody_));
  }

  static ContentPtr durable(FileWriter& writer) {
    ContentPtr content = must(writer.seal());
    if (!content) return content;
    content->hurry();
    must(content->wait());
    return content;
  }

  store::WriteObserver nobody_;
};

// A file as plain bytes, and which of them are data rather than holes.
struct Model {
  std::string bytes;
  std::string is_data;

  void resize(size_t size) {
    bytes.resize(size);
    is_data.resize(size);
  }
  void put(size_t offset, const std::string& new_bytes, const std::string& new_is_data) {
    resize(std::max(bytes.size(), offset + new_bytes.size()));
    bytes.replace(offset, new_bytes.size(), new_bytes);
    is_data.replace(offset, new_bytes.size(), new_is_data);
  }
};

void expect_same(FileWriter& writer, const Model& model, size_t probe) {
  ASSERT_TRUE(read_all(writer) == model.bytes);
  EXPECT_EQ(writer.data_bytes(), size_t(std::count(model.is_data.begin(), model.is_data.end(), 1)));
  if (probe >= model.bytes.size()) return;
  EXPECT_EQ(must(next_data(writer, probe)).value_or(std::string::npos),
            model.is_data.find(1, probe));
  EXPECT_EQ(must(next_hole(writer, probe)),
            std::min(model.is_data.find('\0', probe), writer.size()));
}

// The scale of offsets and lengths: small gives many extents and pages, large gives streaming.
class RandomFileWriterTest : public FileWriterTest, public ::testing::WithParamInterface<size_t> {};

TEST_P(RandomFileWriterTest, AgreesWithPlainBytes) {
  const size_t scale = GetParam();
  const int steps = scale < kKiB ? 6000 : 240;
  std::mt19937_64 random(scale);
  auto file = writer();
  Model model;
  std::vector<std::pair<ContentPtr, Model>> sealed;
  for (int step = 1; step <= steps; ++step) {
    const size_t offset = random() % (scale < kKiB ? 200 * kKiB : 5 * scale);
    const size_t length = 1 + random() % scale;
    const uint64_t choice = random() % 1000;
    if (choice < 880) {
      const std::string bytes = random_bytes(length, random());
      write_all(*file, offset, bytes);
      model.put(offset, bytes, std::string(length, 1));
    } else if (choice < 940) {
      must(file->punch_hole(offset, length));
      const std::string zeros(std::min(length, file->size() - std::min(offset, file->size())), 0);
      if (!zeros.empty()) model.put(offset, zeros, zeros);
    } else if (choice < 997 && !model.bytes.empty()) {
      const size_t from = random() % model.bytes.size();
      const size_t wanted = choice < 945 ? model.bytes.size() / 2 + 1 : length;
      EXPECT_EQ(must(file->splice(*file, from, offset, wanted)),
                model.bytes.substr(from, wanted).size());
      model.put(offset, model.bytes.substr(from, wanted), model.is_data.substr(from, wanted));
    } else {
      must(file->resize(offset));
      model.resize(offset);
    }
    if (step % (steps / 24) != 0) continue;
    ASSERT_NO_FATAL_FAILURE(expect_same(*file, model, offset)) << "step " << step;
    sealed.emplace_back(choice % 2 == 0 ? must(file->seal()) : durable(*file), model);
    if (choice % 3 == 0) file = writer(sealed.back().first);
    if (sealed.size() > 4) sealed.erase(sealed.begin());
    if (choice % 5 == 0) collect();
  }
  collect();
  for (const auto& [content, then] : sealed) expect_same(*writer(content), then, scale);
}

INSTANTIATE_TEST_SUITE_P(Scales, RandomFileWriterTest,
                         ::testing::Values(50, 20 * kKiB, 1500 * kKiB));

TEST_F(FileWriterTest, ManyWritersShareATinyBuffer) {
  std::vector<std::jthread> writers;
  writers.reserve(48);
  for (uint64_t seed = 0; seed < 48; ++seed) {
    writers.emplace_back([this, seed] {
      const std::string bytes = random_bytes(2 * kMiB + seed, seed);
      const auto file = writer();
      for (size_t at = 0; at < bytes.size(); at += 300001)
        write_all(*file, at, bytes.substr(at, 300001));
      EXPECT_TRUE(read_all(*writer(durable(*file))) == bytes);
    });
  }
}

TEST_F(FileWriterTest, IdleFilesGiveUpTheirBlocks) {
  std::vector<std::shared_ptr<FileWriter>> files;
  for (int i = 0; i < 200; ++i) {  // The buffer has 64 blocks.
    files.push_back(writer());
    write_all(*files.back(), 0, random_bytes(5000, i));
  }
  for (int i = 0; i < 200; ++i) EXPECT_TRUE(read_all(*files[i]) == random_bytes(5000, i));
}

TEST_F(FileWriterTest, AHugeSparseFileIsCheap) {
  const auto file = writer();
  must(file->write(uint64_t{10} << 40, bytes_of("end")));
  const auto reopened = writer(durable(*file));
  EXPECT_EQ(reopened->data_bytes(), 3U);
  EXPECT_EQ(must(next_data(*reopened, 0)), uint64_t{10} << 40);
  EXPECT_EQ(pack_bytes(), 0U);
  EXPECT_TRUE(fails_with(file->write(store::kMaxFileSize, bytes_of("x")), Errc::file_too_large));
}

TEST_F(FileWriterTest, AnAppendToAFileOfManyChunksRewritesLittle) {
  const auto file = writer();
  for (uint64_t i = 0; i < 20000; ++i) must(file->write(2 * i, bytes_of("x")));
  ContentPtr content = durable(*file);
  const uint64_t before = logged_bytes();
  const auto appending = writer(content);
  must(appending->write(appending->size(), bytes_of("more")));
  content = durable(*appending);
  EXPECT_LT(logged_bytes() - before, 8 * kKiB);
  EXPECT_EQ(writer(content)->data_bytes(), 20004U);
}

}  // namespace
}  // namespace ckptfs::test
