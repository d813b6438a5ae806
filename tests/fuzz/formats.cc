// What is made of users' files: their bytes, their ends and their names.

#include <algorithm>

#include "ckptfs/base/disk.h"
#include "ckptfs/formats/bundle.h"
#include "ckptfs/formats/endings.h"
#include "ckptfs/formats/judge.h"
#include "ckptfs/formats/pickled_texts.h"
#include "target.h"

namespace ckptfs::fuzz {
namespace {

using formats::Scanner;
using formats::Tensor;

enum Mode : uint8_t { kFile, kHeaders, kBundle, kEnding, kModes };

// Returns where the last one ends.
uint64_t check_tensors(std::span<const Tensor> tensors, uint64_t end) {
  for (const Tensor& tensor : tensors) {
    CHECK(tensor.offset >= end);
    end = tensor.offset + tensor.size;
    CHECK(end > tensor.offset);
    CHECK(tensor.element.width <= 8 && (tensor.element.width & (tensor.element.width - 1)) == 0);
  }
  return end;
}

struct Scan {
  Scanner scanner;
  uint64_t tensors_end = 0;

  void feed(std::string_view piece) {
    const uint64_t start = scanner.position();
    const size_t known = scanner.tensors().size();
    const bool unjudged = scanner.is_unjudged();
    scanner.feed(exact(piece));
    CHECK(scanner.position() >= start + piece.size());
    CHECK(scanner.tensors().size() >= known);
    tensors_end = check_tensors(std::span(scanner.tensors()).subspan(known),
                                std::max(tensors_end, start + 1));
    CHECK(scanner.tensors().empty() || scanner.position() >= tensors_end);
    CHECK(!unjudged || scanner.format().empty());
  }

  // All that a caller can learn.
  std::string outcome(uint64_t size) const {
    const bool whole = scanner.whole(size);
    CHECK(!whole || (!scanner.format().empty() && !scanner.whole(size + 1)));
    CHECK(!whole || check_tensors(scanner.tensors(), 0) <= size);
    const std::optional<bool> share = scanner.whole_share(size, 2);
    WireWriter out;
    out.text(scanner.format()).byte(whole).byte(scanner.done()).byte(scanner.names_tensors());
    out.byte(scanner.is_unjudged()).byte(share.has_value()).byte(share == true);
    for (const auto& [name, offset, length, element] : scanner.tensors()) {
      out.text(name).varint(offset).varint(length).byte(element.width).byte(element.is_float);
    }
    return out.take();
  }
};

// Returns the outcome, and adds the bytes that were asked for to `wanted`.
std::string scan_file(std::string_view file, size_t piece_size, std::string* wanted = nullptr) {
  Scan scan;
  while (!scan.scanner.done() && scan.scanner.position() < file.size()) {
    const std::string_view piece = file.substr(scan.scanner.position(), piece_size);
    if (wanted != nullptr) *wanted += piece;
    scan.feed(piece);
  }
  return scan.outcome(file.size());
}

// The file is whatever has these bytes where the scanner looks, so it can be of any size.
void check_headers(std::string_view headers) {
  Scan by_byte;
  std::vector<std::string> runs;
  uint64_t size = 0;
  for (size_t at = 0; at < headers.size() && !by_byte.scanner.done(); ++at) {
    if (runs.empty() || by_byte.scanner.position() != size) runs.emplace_back();
    size = by_byte.scanner.position() + 1;
    runs.back() += headers[at];
    by_byte.feed(headers.substr(at, 1));
  }
  Scan by_run;
  for (const std::string& run : runs) by_run.feed(run);
  CHECK(by_run.outcome(size) == by_byte.outcome(size));
}

formats::Judgement judge_file(std::string_view name, std::string_view file, uint64_t writers) {
  const auto read = [&](uint64_t offset, size_t length) -> Result<std::string> {
    CHECK(length > 0 && length <= 64 * kKiB && offset + length <= file.size());
    return std::string(file.substr(offset, length));
  };
  return must(formats::judge({name, file.size(), file.size(), writers, read}));
}

void check_ending(std::string_view name, std::string_view file, size_t split) {
  const formats::Judgement found = judge_file(name, file, 0);
  CHECK(!found.whole || !found.format.empty());
  CHECK(judge_file(name, file, 1 + split).holds_tensors ==
        (!file.empty() && !name.ends_with(".json")));
  if (found.whole && (found.format == "pickle" || found.format == "tar")) {
    // Bytes after such a file never make it torn.
    const formats::Judgement longer =
        judge_file(name, std::string(file).append(file.substr(0, split)), 0);
    CHECK(longer.whole || longer.format != found.format);
  }

  split = std::min(split, file.size());
  const auto first = exact(file.substr(0, split)), second = exact(file.substr(split));
  CHECK(formats::looks_like_text(bytes_of(file)) ==
        (formats::looks_like_text(first) && formats::looks_like_text(second)));
}

void run(std::string_view input) {
  WireReader in(input);
  const int mode = in.byte() % kModes;
  const size_t number = in.byte();
  const std::string_view name = mode == kEnding ? in.text() : "";
  const std::string_view bytes = in.rest();
  switch (mode) {
    case kFile:
      formats::texts_under("a", exact(bytes));
      return CHECK(scan_file(bytes, 1 + number) == scan_file(bytes, bytes.size()));
    case kHeaders: return check_headers(bytes);
    case kBundle: check_tensors(formats::bundle_tensors(exact(bytes), number), 0); return;
    default: return check_ending(name, bytes, number);
  }
}

Seeds seeds() {
  Seeds all;
  const auto add = [&](Mode mode, uint8_t number, std::string_view bytes) {
    all.push_back(WireWriter().byte(mode).byte(number).raw(bytes).take());
  };
  std::vector<std::string> names = must(system_disk().list(FORMAT_FIXTURES));
  std::ranges::sort(names);
  for (const std::string& name : names) {
    if (name.ends_with(".py") || name.ends_with(".tensors") || name.starts_with('_')) continue;
    const std::string file = must(read_small_file(system_disk(), FORMAT_FIXTURES "/" + name, kMiB));
    add(kFile, 60, file);
    std::string headers;
    scan_file(file, 1, &headers);
    // The sparse file is a place and a size, and then all but the bytes there.
    add(kHeaders, 0, name.ends_with(".sparse") ? file.substr(16) : headers);
    add(kEnding, 9, WireWriter().text(name).raw(file).take());
    if (!name.ends_with(".index")) continue;
    for (const uint8_t shard : std::array<uint8_t, 2>{0, 1}) add(kBundle, shard, file);
  }
  add(kEnding, 9, WireWriter().text("state.json").raw(R"({"a\"]": [NaN, {"b": "\\"}]})").take());
  return all;
}

}  // namespace

const Target formats_target{seeds, run};

}  // namespace ckptfs::fuzz
