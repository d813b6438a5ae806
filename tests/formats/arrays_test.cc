#include <gtest/gtest.h>

#include "scan.h"

// The layouts that are cut at their tensors but never judged.
namespace ckptfs::test {
namespace {

using namespace std::string_literals;

void expect_given_up(const std::string& file) {
  const auto scanner = scan(file);
  EXPECT_TRUE(scanner.done());
  EXPECT_TRUE(scanner.tensors().empty());
  EXPECT_FALSE(scanner.names_tensors());
}

std::string npy(const std::string& dtype, const std::string& shape, size_t padding = 0) {
  const std::string header = "{'descr': " + dtype + ", 'fortran_order': False, 'shape': " + shape +
                             ", }" + std::string(padding, ' ');
  return "\x93NUMPY\2\0"s + little_endian(header.size(), 4) + header;
}

std::string counted(const std::string& text) { return little_endian(text.size(), 8) + text; }

std::string gguf(size_t tensor_count, size_t key_count) {
  return "GGUF" + little_endian(3, 4) + little_endian(tensor_count, 8) +
         little_endian(key_count, 8);
}

std::string gguf_tensor(uint32_t type, uint64_t length, uint64_t offset) {
  return counted("t") + little_endian(1, 4) + little_endian(length, 8) + little_endian(type, 4) +
         little_endian(offset, 8);
}

TEST(Arrays, OnlySomeLayoutsNameTheirTensors) {
  for (const char* name : {"dtypes.npz", "arrays5.pkl", "flat.pdparams", "model.gguf", "bare.pt"}) {
    EXPECT_TRUE(scan(fixture(name)).names_tensors()) << name;
  }
  for (const char* name :
       {"matrix.npy", "combined.pdiparams", "rank.distcp", "plain.h5", "model.keras"}) {
    EXPECT_FALSE(scan(fixture(name)).names_tensors()) << name;
  }
}

TEST(Arrays, TheirStartShowsThatTheyAreNotJudged) {
  const auto start = [](const char* name) {
    return scan(fixture(name).substr(0, formats::Scanner::kProbeSize));
  };
  for (const char* name : {"dtypes.npz", "flat.pdparams", "combined.pdiparams", "model.keras"}) {
    EXPECT_TRUE(start(name).is_unjudged()) << name;
  }
  for (const char* name : {"dtypes.pt", "unpicklable.pt", "legacy4.pt", "dtypes.safetensors"}) {
    EXPECT_FALSE(start(name).is_unjudged()) << name;
  }
}

TEST(Npy, GoesPast4GiB) {
  EXPECT_EQ(scan(npy("'<f4'", "(65536, 65536)")).tensors().at(0).size, 16 * kGiB);
}

TEST(Npy, GivesUpOnOddHeaders) {
  expect_given_up(npy("[('a', '<f4')]", "(2,)"));
  expect_given_up(npy("'<f4'", "(-2,)"));
  expect_given_up(npy("'<f4'", "(4294967296, 4294967296)"));
  expect_given_up(npy("'<f4'", "(2,)", 64 * kKiB));
}

TEST(Npz, IsUnknownWhenCompressed) { expect_given_up(fixture("compressed.npz")); }

TEST(Npz, NeedsNoSizesInItsHeaders) {
  std::string file = fixture("dtypes.npz");
  // The size ends each local header, in its zip64 field.
  for (size_t at = file.find("\x93NUMPY"); at != file.npos; at = file.find("\x93NUMPY", at + 1)) {
    file.replace(at - 16, 16, 16, '\0');
  }
  EXPECT_EQ(found_tensors(scan(file), file), expected_tensors("dtypes.npz"));
}

TEST(Pickle, NamesAnArrayByPositionWhenItLiesTooDeep) {
  const std::string array = "cnumpy.core.numeric\n_frombuffer\n(C\4data";
  std::string file = "\x80\3";
  for (int depth = 0; depth < 1000; ++depth) file += "}(K\7";
  EXPECT_EQ(scan(file + array).tensors().at(0).name, "0");
  EXPECT_EQ(scan("\x80\3}(K\7" + array).tensors().at(0).name, "7");
}

TEST(Paddle, GivesUpOnOddDescriptors) {
  for (const std::string& descriptor :
       {"\x08\x63\x10\x01"s, "\x08\x05\x10\x81"s, "\x08\x05\x10" + std::string(9, '\xff') + "\1"}) {
    expect_given_up(std::string(16, '\0') + little_endian(descriptor.size(), 4) + descriptor);
  }
}

TEST(Paddle, AnnouncesNoTensorAfterItsFirstByte) {
  const std::string zeros(16, '\0');
  const std::string scalar = zeros + little_endian(2, 4) + "\x08\x05" + "abcd";
  const std::string pair = zeros + little_endian(4, 4) + "\x08\x05\x10\x02" + "abcdefgh";
  const auto scanner = scan(scalar + pair);
  ASSERT_EQ(scanner.tensors().size(), 1U);
  EXPECT_EQ(scanner.tensors()[0].offset, scalar.size() + pair.size() - 8);
}

TEST(Gguf, LeavesOutTensorsOfUnknownType) {
  const auto scanner = scan(gguf(2, 0) + gguf_tensor(999, 8, 0) + gguf_tensor(0, 8, 64));
  ASSERT_EQ(scanner.tensors().size(), 1U);
  EXPECT_EQ(scanner.tensors()[0].offset, 96U + 64);
}

TEST(Gguf, GivesUpBeyondItsBounds) {
  expect_given_up(gguf((1 << 16) + 1, 0));
  expect_given_up(gguf(1, 0) + gguf_tensor(0, UINT64_MAX, 0));
  expect_given_up(gguf(1, 0) + gguf_tensor(0, 8, UINT64_MAX));
  const std::string key = gguf(1, 1) + counted("key");
  expect_given_up(key + little_endian(8, 4) + little_endian(kGiB, 8));
  std::string nested = key + little_endian(9, 4);
  for (int depth = 0; depth < 9; ++depth) nested += little_endian(9, 4) + little_endian(1, 8);
  expect_given_up(nested);
}

TEST(Keras, GivesUpIfNoWeightsComeSoon) {
  expect_given_up(fixture("model.keras").substr(0, 64) + std::string(9 * kMiB, ' '));
}

}  // namespace
}  // namespace ckptfs::test
