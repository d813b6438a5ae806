#include "formats/judges.h"

namespace ckptfs::formats {
namespace {

constexpr uint64_t kMaxSize = 64 * kMiB;

// Follows a document's brackets and strings only, since Python writes NaN and Infinity.
class JsonBalance {
 public:
  void feed(std::string_view bytes) {
    for (const uint8_t byte : bytes) {
      if (first_ == 0 && byte > ' ') first_ = byte;
      if (in_string_) {
        in_string_ = escaped_ || byte != '"';
        escaped_ = !escaped_ && byte == '\\';
      } else if (byte == '"') {
        in_string_ = true;
      } else if (byte == '{' || byte == '[') {
        ++depth_;
      } else if (byte == '}' || byte == ']') {
        --depth_;
      }
    }
  }

  Verdict verdict() const {
    if (first_ == 0) return Verdict::torn;
    if (depth_ == 0 && !in_string_) return Verdict::whole;
    // Truncation cannot change a document's first byte, or make it close more than it opens.
    const bool starts_as_json = first_ == '{' || first_ == '[' || first_ == '"';
    return starts_as_json && depth_ >= 0 ? Verdict::torn : Verdict::unsure;
  }

 private:
  uint8_t first_ = 0;  // The first byte that is not blank.
  int64_t depth_ = 0;
  bool in_string_ = false;
  bool escaped_ = false;
};

}  // namespace

std::optional<Judgement> judge_json(const FileToJudge& file, Reader& reader) {
  if (!file.name.ends_with(".json")) return std::nullopt;
  if (file.size > kMaxSize) return Judgement();
  JsonBalance balance;
  for (std::string_view piece; !(piece = reader.peek_at_least(1)).empty();) {
    balance.feed(piece);
    reader.skip(piece.size());
  }
  return judgement_of("json", balance.verdict(), false);
}

}  // namespace ckptfs::formats
