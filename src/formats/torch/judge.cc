#include "ckptfs/formats/scanner.h"
#include "formats/judges.h"
#include "legacy_parser.h"

namespace ckptfs::formats {
namespace {

Scanner scan(Reader& reader) {
  Scanner scanner;
  while (!scanner.done() && !scanner.is_unjudged()) {
    reader.seek(scanner.position());
    const std::string_view piece = reader.peek_at_least(1);
    if (piece.empty()) break;
    scanner.feed(bytes_of(piece));
  }
  return scanner;
}

}  // namespace

std::optional<Judgement> judge_torch(const FileToJudge& file, Reader& reader) {
  if (file.size == 0) return std::nullopt;
  // Nothing in a .distcp says how many zips it has, and other bytes may lie between them.
  if (file.name.ends_with(".distcp")) return Judgement{.holds_tensors = true};
  const bool legacy = starts_as_legacy_torch(reader.peek_at_least(1));
  if (legacy || reader.peek(4) == "PK\3\4") {
    const Scanner scanner = scan(reader);
    const bool whole = scanner.whole(file.size);
    if (const std::optional<bool> share = scanner.whole_share(file.size, file.writers)) {
      // With an unpatched torch, each writer has the whole file.
      return Judgement{"torch-legacy", *share || whole, true};
    }
    if (!scanner.format().empty()) return Judgement{scanner.format(), whole, true};
  }
  // Later judges would take these for a run of whole pickles, or a share for a torn file.
  if (legacy || file.writers > 0) return Judgement{.holds_tensors = true};
  return std::nullopt;
}

}  // namespace ckptfs::formats
