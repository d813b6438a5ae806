#include "ckptfs/formats/judge.h"

#include "ckptfs/formats/endings.h"
#include "judges.h"

namespace ckptfs::formats {
namespace {

constexpr size_t kTextSample = 256;

struct Attempt {
  Judge* judge;
  ReadBudget budget;
};

// Formats with the weakest signatures come last.
constexpr Attempt kAttempts[] = {
    {judge_json, {2048, 65 * kMiB}},
    {judge_torch, {1 << 17, 512 * kMiB}},
    {judge_safetensors, {2048, 100 * kMiB}},
    {judge_hdf5, {1, Reader::kMaxRead}},
    {judge_zip, {4096, 32 * kMiB}},
    {judge_npy, {16384, 64 * kMiB}},
    {judge_gguf, {8192, 257 * kMiB}},
    {judge_tar, {4096, 32 * kMiB}},
    {judge_tensorflow_index, {3, Reader::kMaxRead}},
    {judge_pickle, {16384, 64 * kMiB}},
    {judge_msgpack, {16384, 64 * kMiB}},
};

// The first piece of a split file, such as model.tar.00, looks torn and is not.
bool may_be_first_piece(std::string_view name, std::string_view format) {
  if (format != "tar" && format != "zip" && format != "gguf") return false;
  const std::string extension = fmt::format(".{}", format);
  return !name.ends_with(extension) && std::ranges::any_of(std::string_view(".-_"), [&](char next) {
    return name.find(extension + next) != name.npos;
  });
}

Judgement first_judgement(const FileToJudge& file, Reader& reader) {
  for (const Attempt& attempt : kAttempts) {
    reader.restart(attempt.budget);
    const std::optional<Judgement> found = attempt.judge(file, reader);
    if (reader.gave_up() ||
        (found && !found->whole && may_be_first_piece(file.name, found->format))) {
      return {.holds_tensors = found && found->holds_tensors};
    }
    if (found) return *found;
  }
  return {};
}

}  // namespace

Result<Judgement> judge(const FileToJudge& file) {
  Reader reader(file);
  reader.restart({1, Reader::kMinRead});
  const std::string_view start = reader.peek(kTextSample);
  const bool is_text = !start.empty() && looks_like_text(bytes_of(start));
  Judgement judgement = first_judgement(file, reader);
  TRY(reader.status());
  judgement.is_text = is_text;
  return judgement;
}

}  // namespace ckptfs::formats
