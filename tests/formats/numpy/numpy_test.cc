#include <gtest/gtest.h>

#include "formats/judged_file.h"
#include "formats/scan.h"

namespace ckptfs::test {
namespace {

using namespace std::string_literals;

std::string npy(const std::string& dtype, const std::string& shape, size_t padding = 0) {
  const std::string header = "{'descr': " + dtype + ", 'fortran_order': False, 'shape': " + shape +
                             ", }" + std::string(padding, ' ');
  return "\x93NUMPY\2\0"s + little_endian(header.size(), 4) + header;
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

TEST(JudgeNpy, GivesNoFormatToArraysEndToEnd) {
  EXPECT_EQ(verdict("a.npy", fixture("matrix.npy") + fixture("matrix.npy")), "");
}

}  // namespace
}  // namespace ckptfs::test
