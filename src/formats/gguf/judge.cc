#include "formats/formats.h"
#include "formats/judges.h"
#include "formats/run_parser.h"

namespace ckptfs::formats {

std::optional<Judgement> judge_gguf(const FileToJudge& file, Reader& reader) {
  if (!has_signature_of(kGguf, reader)) return std::nullopt;
  const Parsed parsed = run_parser(kGguf, reader);
  const Findings& found = parsed.findings;
  Verdict verdict = Verdict::unsure;
  if (parsed.step == Step::needs_input || file.size < found.least_size) {
    verdict = Verdict::torn;
  } else if (file.size == found.whole_size || file.size == found.padded_size) {
    verdict = Verdict::whole;
  }
  return judgement_of("gguf", verdict, true);
}

}  // namespace ckptfs::formats
