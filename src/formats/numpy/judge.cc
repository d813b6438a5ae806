#include "formats/formats.h"
#include "formats/judges.h"
#include "formats/run_parser.h"

namespace ckptfs::formats {

std::optional<Judgement> judge_npy(const FileToJudge& file, Reader& reader) {
  if (!has_signature_of(kNpy, reader)) return std::nullopt;
  const Parsed parsed = run_parser(kNpy, reader);
  if (parsed.step == Step::needs_input) return Judgement{"npy", false, true};
  // Bytes after the array may be more arrays, saved to the same stream.
  if (parsed.step != Step::finished || parsed.end < file.size) {
    return Judgement{.holds_tensors = true};
  }
  return Judgement{"npy", parsed.end == file.size, true};
}

}  // namespace ckptfs::formats
