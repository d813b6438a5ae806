#include "ckptfs/layout/judge.h"

#include "ckptfs/layout/endings.h"
#include "ckptfs/layout/scanner.h"

namespace ckptfs::layout {
namespace {

Result<Judgement> judge_format(const FileToJudge& file, const std::string& head) {
  if (file.name.ends_with(".json")) {
    if (file.size > 64 * kMiB) return Judgement();
    JsonBalance balance;
    for (uint64_t offset = 0; offset < file.size; offset += 64 * kKiB) {
      balance.feed(bytes_of(TRY(file.read(offset, 64 * kKiB))));
    }
    return Judgement{"json", balance.is_whole()};
  }
  if (file.size == 0) return Judgement();
  if (file.name.ends_with(".distcp")) return Judgement{.holds_tensors = true};
  Scanner scanner;
  while (!scanner.done() && !scanner.is_unjudged() && scanner.position() < file.size) {
    scanner.feed(bytes_of(TRY(file.read(scanner.position(), 16 * kKiB))));
  }
  if (const std::optional<bool> whole = scanner.whole_share(file.size, file.writers)) {
    return Judgement{scanner.format(), *whole || scanner.whole(file.size), true};
  }
  if (!scanner.format().empty()) {
    const bool unwritten = scanner.format() == "safetensors" && file.data_bytes < file.size;
    return Judgement{scanner.format(), !unwritten && scanner.whole(file.size), true};
  }
  const std::string tail = TRY(file.read(file.size - head.size(), kEndSample));
  const auto whole = ends_properly(file.name, bytes_of(head), bytes_of(tail), file.size);
  if (!whole || looks_like_text(bytes_of(head))) return Judgement();
  if (file.name.ends_with(".index")) return Judgement{"tensorflow-index", *whole};
  return Judgement{head[0] == 'P' ? "zip" : head[0] == '\x80' ? "pickle" : "hdf5", *whole, true};
}

}  // namespace

Result<Judgement> judge(const FileToJudge& file) {
  const std::string head = TRY(file.read(0, kEndSample));
  Judgement judgement = TRY(judge_format(file, head));
  judgement.is_text = !head.empty() && looks_like_text(bytes_of(head));
  return judgement;
}

}  // namespace ckptfs::layout
