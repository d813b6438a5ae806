#include "ckptfs/formats/judge.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <random>

#include "scan.h"
#include "support/data.h"
#include "support/expect.h"

namespace ckptfs::test {
namespace {

using namespace std::string_literals;
using formats::Judgement;

// A file of any size. It reads as zeros wherever nothing was added.
struct File {
  std::string name;
  std::map<uint64_t, std::string> parts;
  uint64_t size = 0;
  uint64_t holes = 0;
  uint64_t writers = 0;
  uint64_t bytes_read = 0;

  File& add(std::string_view bytes) {
    parts[size] = bytes;
    return jump(bytes.size());
  }

  File& jump(uint64_t length) {
    size += length;
    return *this;
  }

  std::string read(uint64_t offset, size_t length) {
    EXPECT_LE(length, 64 * kKiB);
    EXPECT_LE(offset + length, size);
    bytes_read += length;
    std::string bytes(length, '\0');
    auto part = parts.upper_bound(offset);
    if (part != parts.begin()) --part;
    for (; part != parts.end() && part->first < offset + length; ++part) {
      const uint64_t from = std::max(offset, part->first);
      const uint64_t to = std::min(offset + length, part->first + part->second.size());
      if (from < to) part->second.copy(&bytes[from - offset], to - from, from - part->first);
    }
    return bytes;
  }

  Judgement judge() {
    bytes_read = 0;
    const auto reader = [&](uint64_t offset, size_t length) { return read(offset, length); };
    return must(formats::judge({name, size, size - holes, writers, reader}));
  }

  // Such as "whole zip" or "torn tar". Empty without a format.
  std::string verdict() {
    const Judgement found = judge();
    return found.format.empty() ? ""
                                : (found.whole ? "whole " : "torn ") + std::string(found.format);
  }

  std::string verdict_if_cut_to(uint64_t length) {
    const uint64_t full = std::exchange(size, length);
    std::string found = verdict();
    size = full;
    return found;
  }
};

std::string verdict(const std::string& name, std::string_view bytes) {
  return File{name}.add(bytes).verdict();
}

bool holds_tensors(const std::string& name, std::string_view bytes) {
  return File{name}.add(bytes).judge().holds_tensors;
}

struct Sample {
  const char* name;
  const char* format;
  size_t torn_from;  // Every prefix of this size or more is known to be torn.
  bool holds_tensors = true;
};

constexpr Sample kSamples[] = {
    {"training.pt", "torch", 64},
    {"protocol1.pt", "torch", 64},
    {"legacy1.pt", "torch-legacy", 28},
    {"legacy2.pt", "torch-legacy", 16},
    {"legacy4.pt", "torch-legacy", 24},
    {"dtypes.safetensors", "safetensors", 2},
    {"nothing.safetensors", "safetensors", 2},
    {"plain.h5", "hdf5", 8},
    {"bundle.index", "tensorflow-index", 4, false},
    {"model.keras", "zip", 4},
    {"dtypes.npz", "zip", 4},
    {"streamed.npz", "zip", 4},
    {"compressed.npz", "zip", 4},
    {"zip64.zip", "zip", 4, false},
    {"ustar.nemo", "tar", 512},
    {"pax.nemo", "tar", 512},
    {"gnu.nemo", "tar", 512},
    {"state0.pkl", "pickle", 16},
    {"state1.pkl", "pickle", 16},
    {"state2.pkl", "pickle", 5},
    {"arrays3.pkl", "pickle", 5},
    {"arrays4.pkl", "pickle", 11},
    {"arrays5.pkl", "pickle", 11},
    {"flat.pdparams", "pickle", 11},
    {"adam.pdopt", "pickle", 11},
    {"checkpoint_500", "flax-msgpack", 160},
    {"matrix.npy", "npy", 16},
    {"version2.npy", "npy", 16},
    {"objects.npy", "npy", 16},
};

TEST(Judge, CallsEachSampleWholeAndEachPrefixTorn) {
  for (const auto& [name, format, torn_from, has_tensors] : kSamples) {
    SCOPED_TRACE(name);
    File file = File{name}.add(fixture(name));
    EXPECT_EQ(file.verdict(), "whole "s + format);
    EXPECT_EQ(file.judge().holds_tensors, has_tensors);
    for (size_t size = 0; size < file.size && !HasFailure(); ++size) {
      const std::string found = file.verdict_if_cut_to(size);
      EXPECT_TRUE(size < torn_from ? !found.starts_with("whole") : found == "torn "s + format)
          << size << ": " << found;
    }
  }
}

TEST(Judge, KeepsToItsReadsWhenASampleIsMutated) {
  std::mt19937_64 random(1);
  for (const Sample& sample : kSamples) {
    const std::string good = fixture(sample.name);
    for (int round = 0; round < 300; ++round) {
      std::string bytes = good;
      for (int edit = 0; edit < 3; ++edit)
        bytes[random() % bytes.size()] = static_cast<char>(random());
      File file = File{sample.name}.add(bytes);
      const Judgement found = file.judge();
      ASSERT_TRUE(!found.whole || !found.format.empty());
      ASSERT_LE(file.bytes_read, 16 * bytes.size());
    }
  }
}

TEST(Judge, TakesNoiseForNothing) {
  const std::string noise = random_bytes(256 * kKiB, 7);
  // The starts get past the signatures that noise would seldom have.
  for (const std::string& start : {""s, "\x80\2"s, "\x80\4"s, "\x81\xa1k"s, "BZh9"s, "]"s}) {
    for (size_t at = 0; at < 20'000; ++at) {
      const std::string bytes = start + noise.substr(at * 11, 600);
      ASSERT_FALSE(verdict(at % 2 == 0 ? "a.pkl" : "checkpoint_1", bytes).starts_with("torn"))
          << at;
    }
  }
}

TEST(Judge, GivesAnEmptyFileNoFormatUnlessItIsJson) {
  for (const Sample& sample : kSamples) EXPECT_EQ(verdict(sample.name, ""), "") << sample.name;
  EXPECT_EQ(verdict("state.json", ""), "torn json");
}

TEST(Judge, KnowsTextUnderAnyName) {
  for (const char* name : {"a.pt", "a.safetensors", "a.pkl", "a.index", "a.zip"}) {
    File file = File{name}.add("This stands in for a large file.\n");
    EXPECT_EQ(file.verdict(), "") << name;
    EXPECT_TRUE(file.judge().is_text);
  }
  EXPECT_FALSE(File{"a.pt"}.add(fixture("bare.pt")).judge().is_text);
}

TEST(Judge, FailsIfAnyReadDoes) {
  File file = File{"a.tar"}.add(fixture("ustar.nemo"));
  for (const uint64_t bad_from : {0, 1}) {
    const auto read = [&](uint64_t offset, size_t length) -> Result<std::string> {
      if (offset >= bad_from) return fail(Errc::corrupt, "lost");
      return file.read(offset, length);
    };
    EXPECT_TRUE(formats::judge({file.name, file.size, file.size, 0, read}).is(Errc::corrupt));
  }
}

TEST(Judge, DoesNotCallThePieceOfASplitFileTorn) {
  const std::string half = fixture("gnu.nemo").substr(0, 2000);
  EXPECT_EQ(verdict("model.tar.00", half), "");
  EXPECT_EQ(verdict("model.tar", half), "torn tar");
}

TEST(JudgeJson, IsWholeWhenItsBracketsClose) {
  const std::string document = R"({"loss": NaN, "note": "a \" } \\", "list": [1, {}]})";
  for (size_t size = 0; size < document.size(); ++size) {
    EXPECT_EQ(verdict("a.json", document.substr(0, size)), "torn json") << size;
  }
  EXPECT_EQ(verdict("a.json", document), "whole json");
  EXPECT_EQ(verdict("a.json", "# not {JSON"), "");
  EXPECT_EQ(File{"a.json"}.add("[").jump(64 * kMiB - 1).verdict(), "torn json");
  EXPECT_EQ(File{"a.json"}.add("[").jump(64 * kMiB).verdict(), "");
}

TEST(JudgeTorch, AWellFormedZipMayBeTorn) {
  EXPECT_EQ(verdict("a.pt", fixture("interrupted.pt")), "torn torch");
  EXPECT_EQ(verdict("a.pt", fixture("unpicklable.pt")), "torn torch");
}

TEST(JudgeTorch, GivesNoFormatToSavesWithMoreAfterThem) {
  for (const std::string& save : {fixture("bare.pt"), fixture("legacy2.pt")}) {
    for (const std::string& more : {save, "x"s, random_bytes(100 * kKiB, 1)}) {
      EXPECT_EQ(verdict("a.pt", save + more), "");
      EXPECT_TRUE(holds_tensors("a.pt", save + more));
    }
  }
  EXPECT_EQ(verdict("__0_0.distcp", fixture("bare.pt").substr(0, 500)), "");
  EXPECT_TRUE(holds_tensors("__0_0.distcp", fixture("rank.distcp")));
}

TEST(JudgeTorch, AWritersShareIsThePicklesAndItsPartOfTheStorages) {
  const std::string all = fixture("legacy2.pt");
  File file = File{.name = "a.pt-0.2", .writers = 2}.add(all);
  EXPECT_EQ(file.verdict(), "whole torch-legacy");
  size_t whole_shares = 0;
  for (size_t size = 0; size < all.size(); ++size) {
    whole_shares += file.verdict_if_cut_to(size) == "whole torch-legacy";
  }
  EXPECT_EQ(whole_shares, 1U);
}

std::string with_length(const std::string& json) { return little_endian(json.size(), 8) + json; }

std::string tensor_entry(uint64_t index, uint64_t size) {
  return fmt::format(R"("w{}": {{"dtype": "U8", "shape": [{}], "data_offsets": [{}, {}]}})", index,
                     size, index * size, (index + 1) * size);
}

TEST(JudgeSafetensors, GoesToTheLibrarysLimits) {
  std::string many = "{" + tensor_entry(0, kMiB);
  for (uint64_t index = 1; index < 70'000; ++index) many += "," + tensor_entry(index, kMiB);
  const std::string one = tensor_entry(0, 70'000 * kMiB);
  std::string longest = "{" + one + R"(, "__metadata__": {"data_offsets": "\")";
  longest.append(100'000'000 - longest.size() - 3, '}').append("\"}}");
  for (const std::string& header : {many + "}", " \n{" + one + "}  ", longest}) {
    File file = File{"weights"}.add(with_length(header)).jump(70'000 * kMiB);
    EXPECT_EQ(file.verdict(), "whole safetensors");
    EXPECT_LE(file.bytes_read, header.size() + 128 * kKiB);
    EXPECT_EQ(file.verdict_if_cut_to(file.size - 1), "torn safetensors");
    EXPECT_EQ(file.verdict_if_cut_to(40), "torn safetensors");
  }
}

TEST(JudgeSafetensors, IsTornWhileItHasHoles) {
  const std::string all = fixture("dtypes.safetensors");
  for (const size_t written : {size_t{0}, size_t{100}, all.size() - 1}) {
    File file = File{.name = "a.safetensors", .holes = all.size() - written};
    EXPECT_EQ(file.add(all.substr(0, written)).jump(file.holes).verdict(), "torn safetensors");
  }
}

TEST(JudgeSafetensors, LeavesOtherJsonWithALengthAlone) {
  for (const char* json : {R"({"version": 1})", R"({"a": "b"})", R"({"a": {"b": [1, 2]}})", "{}{}",
                           R"({"gap": {"dtype": "U8", "data_offsets": [1, 2]}})"}) {
    EXPECT_EQ(verdict("a.bin", with_length(json) + "more"), "") << json;
  }
}

TEST(JudgeIndex, LeavesOtherIndexesAlone) {
  EXPECT_EQ(verdict("faiss.index", "IxF2" + random_bytes(500, 1)), "");
}

TEST(JudgeZip, IsNotFooledByTheZipsWithin) {
  File file = File{"rl_model_5000_steps.zip"}.add(fixture("policy.zip"));
  EXPECT_EQ(file.verdict(), "whole zip");
  const uint64_t comment_size = 9;
  for (size_t size = 4; size < file.size; ++size) {
    ASSERT_EQ(file.verdict_if_cut_to(size), size < file.size - comment_size ? "torn zip" : "")
        << size;
  }
  EXPECT_TRUE(file.judge().holds_tensors);
  EXPECT_TRUE(holds_tensors("a.zip", fixture("policy.zip").substr(0, 200)));
}

TEST(JudgeZip, IsTornWhileAnEntryHasNoSizeYet) {
  EXPECT_EQ(verdict("a.zip", fixture("killed.zip")), "torn zip");
  std::string npz = fixture("dtypes.npz").substr(0, 150);
  npz.replace(18, 8, 8, '\0');
  EXPECT_EQ(verdict("arrays", npz), "torn zip");
}

TEST(JudgeZip, FindsItsEndBeforeTheLongestComment) {
  std::string bytes = fixture("dtypes.npz");
  bytes.replace(bytes.size() - 2, 2, "\xff\xff");
  EXPECT_EQ(verdict("a.zip", bytes + std::string(0xffff, 'c')), "whole zip");
  EXPECT_EQ(verdict("empty.zip", "PK\5\6" + std::string(18, '\0')), "whole zip");
}

TEST(JudgeZip, GivesNoFormatToAZipWithMoreAfterIt) {
  EXPECT_EQ(verdict("a.npz", fixture("dtypes.npz") + random_bytes(100 * kKiB, 1)), "");
  EXPECT_EQ(verdict("a.npz", fixture("streamed.npz") + "more"), "");
  EXPECT_EQ(verdict("a.bin", fixture("streamed.npz") + random_bytes(100 * kKiB, 1)), "");
}

std::string tar_header(const std::string& name, char type, const std::string& size_field) {
  std::string block(512, '\0');
  block.replace(0, name.size(), name).replace(124, size_field.size(), size_field);
  block.replace(148, 8, 8, ' ').replace(257, 5, "ustar")[156] = type;
  unsigned sum = 0;
  for (const uint8_t byte : block) sum += byte;
  return block.replace(148, 6, fmt::format("{:06o}", sum));
}

TEST(JudgeTar, JumpsOverEntriesPast8GiB) {
  const uint64_t size = 9 * kGiB;
  std::string binary_size = little_endian(size, 11) + "\x80";
  std::ranges::reverse(binary_size);
  std::string record = fmt::format("19 size={}\n", size);
  record.resize(512);
  for (const std::string& headers :
       {tar_header("w.pt", '0', binary_size),
        tar_header("pax", 'x', "23") + record + tar_header("w.pt", '0', "0")}) {
    File file = File{"a.nemo"}.add(headers).jump(size + 10 * kKiB);
    EXPECT_EQ(file.verdict(), "whole tar");
    EXPECT_LE(file.bytes_read, 16 * kKiB);
    EXPECT_EQ(file.verdict_if_cut_to(size / 2), "torn tar");
    EXPECT_EQ(file.verdict_if_cut_to(headers.size() + size), "torn tar");
  }
}

TEST(JudgeTar, GivesUpOnSparseEntriesAndPastItsBound) {
  EXPECT_EQ(verdict("a.tar", tar_header("sparse", 'S', "1000")), "");
  File file{"data.tar"};
  for (int i = 0; i < 5000; ++i) file.add(tar_header("a.jpg", '0', "400000")).jump(128 * kKiB);
  EXPECT_EQ(file.verdict(), "");
  EXPECT_LE(file.bytes_read, 17 * kMiB);
}

TEST(JudgePickle, IsNeverTornAfterAWholePickle) {
  const std::string one = fixture("arrays3.pkl");
  EXPECT_EQ(verdict("state", one + fixture("arrays5.pkl") + one), "whole pickle");
  for (size_t size = 1; size < one.size(); ++size) {
    ASSERT_EQ(verdict("a.pkl", one + one.substr(0, size)), "") << size;
  }
}

TEST(JudgePickle, NeedsItsNameBeforeProtocol2) {
  EXPECT_EQ(verdict("state", fixture("state0.pkl")), "");
  EXPECT_EQ(verdict("state", fixture("state1.pkl")), "");
  EXPECT_EQ(verdict("state", fixture("state2.pkl")), "whole pickle");
}

TEST(JudgePickle, HoldsTensorsOnlyIfItNamesAnArraysConstructor) {
  EXPECT_FALSE(holds_tensors(".metadata", "\x80\2ctorch\nSize\nq\0."s));
  EXPECT_FALSE(holds_tensors("a.pkl", "\x80\2ccopy\n_reconstruct\nq\0."s));
  EXPECT_TRUE(holds_tensors("a.pkl", "\x80\2cjax._src.array\n_reconstruct_array\nq\0."s));
}

TEST(JudgePickle, GivesJoblibNoFormat) {
  const std::string bytes = fixture("joblib.pkl");
  EXPECT_EQ(verdict("a.pkl", bytes), "");
  EXPECT_TRUE(holds_tensors("a.pkl", bytes));
  // Before it padded its arrays, their first bytes could pass for an opcode.
  const size_t array_at = bytes.find("\xff\xff", bytes.find("NumpyArrayWrapper")) - 1;
  EXPECT_EQ(verdict("a.pkl", bytes.substr(0, array_at) + "B\xff\xff\xff\x7f."), "");
}

std::string frame(const std::string& opcodes) {
  return "\x95" + little_endian(opcodes.size(), 8) + opcodes;
}

File many_frames() {
  File file = File{"state"}.add("\x80\4");
  for (int i = 0; i < 200; ++i) file.add(frame(std::string(64 * kKiB, 'N')));
  return file;
}

TEST(JudgePickle, JumpsOverFramesAndPayloads) {
  File file = many_frames().add(frame("NNK."));
  EXPECT_EQ(file.verdict(), "torn pickle");
  file.add("\x8e" + little_endian(5 * kGiB, 8)).jump(5 * kGiB).add(frame("NNN."));
  EXPECT_EQ(file.verdict(), "whole pickle");
  EXPECT_LE(file.bytes_read, 3 * kMiB);
  EXPECT_EQ(file.verdict_if_cut_to(kGiB), "torn pickle");
}

TEST(JudgePickle, SuspectsJoblibInAFrameThatItJumpsOver) {
  EXPECT_EQ(many_frames().add(frame("NNNb")).add("B\xff\xff\xff\x7f.").verdict(), "");
}

TEST(JudgeMsgpack, JumpsOverArraysAndTakesAnyDepth) {
  const std::string array =
      "\xc9\x40\0\0\x14\1\x93\x91\xce\x10\0\0\0\xa7"s + "float32\xc6\x40\0\0\0"s;
  File file = File{"checkpoint_1"}.add("\x82\xa1x" + array).jump(kGiB);
  file.add("\xa1y" + std::string(100'000, '\x91') + "\xc0");
  EXPECT_EQ(file.verdict(), "whole flax-msgpack");
  EXPECT_LE(file.bytes_read, 256 * kKiB);
  EXPECT_EQ(file.verdict_if_cut_to(kGiB / 2), "torn flax-msgpack");
  EXPECT_EQ(file.add("more").verdict(), "");
}

TEST(JudgeNpy, GivesNoFormatToArraysEndToEnd) {
  EXPECT_EQ(verdict("a.npy", fixture("matrix.npy") + fixture("matrix.npy")), "");
}

TEST(JudgeGguf, IsWholeWithOrWithoutItsLastPadding) {
  for (const char* name : {"model.gguf", "aligned.gguf"}) {
    File file = File{name}.add(fixture(name));
    const formats::Tensor last = scan(fixture(name)).tensors().back();
    EXPECT_EQ(file.verdict(), "whole gguf");
    EXPECT_EQ(file.verdict_if_cut_to(last.offset + last.size), "whole gguf");
    for (size_t size = 16; size < last.offset + last.size; ++size) {
      ASSERT_EQ(file.verdict_if_cut_to(size), "torn gguf") << size;
    }
  }
}

TEST(JudgeGguf, TrustsNoSizeThatWritersDisagreeOn) {
  const auto one_tensor = [](uint32_t type, size_t data_size) {
    std::string bytes = "GGUF" + little_endian(3, 4) + little_endian(1, 8) + little_endian(0, 8) +
                        little_endian(1, 8) + "w" + little_endian(1, 4) + little_endian(128, 8) +
                        little_endian(type, 4) + little_endian(0, 8);
    bytes.resize(64 + data_size);
    return verdict("a.gguf", bytes);
  };
  EXPECT_EQ(one_tensor(2, 72), "whole gguf");
  EXPECT_EQ(one_tensor(2, 34), "torn gguf");
  for (const uint32_t type : {42, 200}) {
    EXPECT_EQ(one_tensor(type, 34), "");
    EXPECT_EQ(one_tensor(type, 0), "torn gguf");
  }
}

}  // namespace
}  // namespace ckptfs::test
