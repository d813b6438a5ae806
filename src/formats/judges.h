#pragma once

#include <algorithm>
#include <initializer_list>
#include <optional>

#include "ckptfs/base/little_endian.h"
#include "reader.h"

// One judge for each format. A judge is called with the reader at the start of the file. It returns
// none to leave the file to the next judge, or a Judgement without a format to end the search.
namespace ckptfs::formats {

using Judge = std::optional<Judgement>(const FileToJudge& file, Reader& reader);

Judge judge_gguf;
Judge judge_hdf5;
Judge judge_json;
Judge judge_msgpack;
Judge judge_npy;
Judge judge_pickle;
Judge judge_safetensors;
Judge judge_tar;
Judge judge_tensorflow_index;
Judge judge_torch;
Judge judge_zip;

enum class Verdict { whole, torn, unsure };

inline Judgement judgement_of(std::string_view format, Verdict verdict, bool holds_tensors) {
  return {verdict == Verdict::unsure ? "" : format, verdict == Verdict::whole, holds_tensors};
}

inline bool ends_with_any(std::string_view name, std::initializer_list<std::string_view> endings) {
  return std::ranges::any_of(endings, [&](std::string_view end) { return name.ends_with(end); });
}

// For the entries of archives. torch's own zips have a data.pkl.
inline bool is_tensor_entry(std::string_view name) {
  return ends_with_any(name, {".pth", ".pt", ".npy", ".safetensors", ".h5", ".ckpt", ".bin",
                              ".distcp", "/data.pkl"});
}

inline uint64_t little_endian(std::string_view bytes, size_t at, size_t width) {
  return ckptfs::little_endian(bytes_of(bytes), at, width);
}

inline uint64_t big_endian(std::string_view bytes) {
  uint64_t value = 0;
  for (const uint8_t byte : bytes) value = value << 8 | byte;
  return value;
}

}  // namespace ckptfs::formats
