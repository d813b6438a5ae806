#include <vector>

#include "ckptfs/formats/endings.h"
#include "formats/judges.h"

namespace ckptfs::formats {
namespace {

constexpr size_t kLengthSize = 8;
constexpr uint64_t kMaxHeaderSize = 100'000'000;  // The library's own limit.
constexpr size_t kMaxKeptText = 16;               // Longer than any key that matters.
constexpr uint64_t kMaxOffset = uint64_t{1} << 59;

// Follows {"name": {"dtype": "F32", "data_offsets": [begin, end]}, ...} a byte at a time. A JSON
// library would hold each string in memory, and one string may fill the header.
class Header {
 public:
  // False if this byte cannot continue a valid header.
  bool feed(uint8_t byte) {
    if (byte < ' ' && byte != '\t' && byte != '\n' && byte != '\r') return false;
    if (in_string_) {
      in_string_ = escaped_ || byte != '"';
      escaped_ = !escaped_ && byte == '\\';
      if (in_string_ && text_.size() < kMaxKeptText) text_ += static_cast<char>(byte);
      return true;
    }
    if (byte <= ' ') return true;
    if (depth_ == 0) return byte == '{' && !std::exchange(opened_, true) && ++depth_ == kInRoot;
    if (depth_ == kInList && in_offsets_) return feed_offsets(byte);
    switch (byte) {
      case '"':
        in_string_ = true;
        text_.clear();
        return true;
      case ':': return begin_value();
      case '{':
      case '[': ++depth_; return true;
      case '}':
      case ']': return --depth_ == kInRoot ? end_member() : depth_ > 0 || !in_tensor_;
      default: return depth_ > kInRoot || byte == ',' || in_metadata_;
    }
  }

  bool opened() const { return opened_; }

  // None unless the header has closed and its tensors add up, as the format demands.
  std::optional<uint64_t> data_size() const {
    return opened_ && depth_ == 0 && total_ == end_ ? std::optional(end_) : std::nullopt;
  }

 private:
  static constexpr uint64_t kInRoot = 1;
  static constexpr uint64_t kInTensor = 2;
  static constexpr uint64_t kInList = 3;

  bool begin_value() {
    if (depth_ == kInRoot) {
      if (in_tensor_) return false;
      in_metadata_ = text_ == "__metadata__";
      in_tensor_ = !in_metadata_;
      has_dtype_ = in_offsets_ = false;
      offsets_ = {0};
    } else if (depth_ == kInTensor && in_tensor_) {
      has_dtype_ |= text_ == "dtype";
      in_offsets_ = text_ == "data_offsets";
    }
    return true;
  }

  bool feed_offsets(uint8_t byte) {
    if (byte == ']') {
      --depth_;
    } else if (byte == ',') {
      offsets_.push_back(0);
    } else if (byte >= '0' && byte <= '9') {
      offsets_.back() = offsets_.back() * 10 + (byte - '0');
    } else {
      return false;
    }
    return offsets_.size() <= 2 && offsets_.back() <= kMaxOffset;
  }

  bool end_member() {
    if (!std::exchange(in_tensor_, false)) return in_metadata_;
    if (!has_dtype_ || offsets_.size() != 2 || offsets_[0] > offsets_[1]) return false;
    total_ += offsets_[1] - offsets_[0];
    end_ = std::max(end_, offsets_[1]);
    in_offsets_ = false;
    return total_ <= end_;
  }

  uint64_t depth_ = 0;
  bool opened_ = false;
  bool in_string_ = false;
  bool escaped_ = false;
  std::string text_;  // The start of the last string.
  bool in_metadata_ = false;
  bool in_tensor_ = false;
  bool in_offsets_ = false;
  bool has_dtype_ = false;
  std::vector<uint64_t> offsets_;
  uint64_t total_ = 0;  // Of the tensors' sizes.
  uint64_t end_ = 0;
};

}  // namespace

std::optional<Judgement> judge_safetensors(const FileToJudge& file, Reader& reader) {
  constexpr Judgement kTorn{"safetensors", false, true};
  const bool named = file.name.ends_with(".safetensors");
  // The library sets the file's size first, so what it has yet to write is a hole.
  const bool has_holes = file.data_bytes < file.size;

  const std::string_view start = reader.take(kLengthSize);
  const uint64_t length = little_endian(start, 0, start.size());
  if (length > kMaxHeaderSize) return std::nullopt;
  if (start.size() < kLengthSize || length < 2) {
    const bool cut = start.size() < kLengthSize && !looks_like_text(bytes_of(start));
    return named && (cut || has_holes) ? std::optional(kTorn) : std::nullopt;
  }

  Header header;
  for (uint64_t missing = length; missing > 0;) {
    const std::string_view piece = reader.peek_at_least(1).substr(0, missing);
    if (piece.empty()) return named || header.opened() ? std::optional(kTorn) : std::nullopt;
    for (const uint8_t byte : piece) {
      if (header.feed(byte)) continue;
      return named && has_holes && byte == 0 ? std::optional(kTorn) : std::nullopt;
    }
    reader.skip(piece.size());
    missing -= piece.size();
  }
  const std::optional<uint64_t> data_size = header.data_size();
  if (!data_size) return std::nullopt;
  return Judgement{kTorn.format, !has_holes && *data_size == reader.left(), true};
}

}  // namespace ckptfs::formats
