#pragma once

#include "parser.h"
#include "reader.h"

namespace ckptfs::formats {

struct Parsed {
  Step step = Step::needs_input;  // Unchanged if the file ended first.
  Findings findings;
  uint64_t end = 0;  // Where the parser stopped. May be past the end of the file.
};

// Runs one of the scanner's parsers from the start of the file.
inline Parsed run_parser(const Format& format, Reader& reader) {
  const std::unique_ptr<Parser> parser = format.make_parser();
  Input input;
  Parsed parsed;
  while (parsed.step == Step::needs_input) {
    reader.seek(input.wanted());
    const std::string_view piece = reader.peek_at_least(1);
    if (piece.empty()) break;
    input.supply(bytes_of(piece));
    do {
      parsed.step = parser->step(input, parsed.findings);
    } while (parsed.step == Step::advanced);
  }
  parsed.end = input.offset();
  return parsed;
}

inline bool has_signature_of(const Format& format, Reader& reader) {
  const std::string_view head = reader.peek(kSignatureSize);
  return head.size() == kSignatureSize && format.has_signature(bytes_of(head));
}

}  // namespace ckptfs::formats
