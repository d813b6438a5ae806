#include <charconv>

#include "formats/judges.h"

// Each entry is a header block and then its data, padded to whole blocks. Two blocks of zeros end
// the archive. Entries of some types only describe the next one.
namespace ckptfs::formats {
namespace {

constexpr size_t kBlockSize = 512;
constexpr size_t kNameSize = 100;
constexpr size_t kSizeAt = 124;
constexpr size_t kSizeWidth = 12;
constexpr size_t kChecksumAt = 148;
constexpr size_t kChecksumWidth = 8;
constexpr size_t kTypeAt = 156;
constexpr size_t kMagicAt = 257;

std::string_view up_to_nul(std::string_view field) { return field.substr(0, field.find('\0')); }

bool is_zeros(std::string_view bytes) { return bytes.find_first_not_of('\0') == bytes.npos; }

std::optional<uint64_t> number_of(std::string_view digits, int base) {
  uint64_t value = 0;
  const auto [end, error] =
      std::from_chars(digits.data(), digits.data() + digits.size(), value, base);
  if (error != std::errc() || end != digits.data() + digits.size()) return std::nullopt;
  return value;
}

// Octal, or from 8 GiB on GNU's binary form.
std::optional<uint64_t> field_value(std::string_view field) {
  if (field[0] == '\x80') {
    if (field.size() != kSizeWidth || !is_zeros(field.substr(1, 3))) return std::nullopt;
    return big_endian(field.substr(4));
  }
  field = up_to_nul(field);
  const size_t first = field.find_first_not_of(' ');
  if (first == field.npos) return 0;
  return number_of(field.substr(first, field.find_last_not_of(' ') + 1 - first), 8);
}

bool is_header(std::string_view block) {
  if (block.size() < kBlockSize || !block.substr(kMagicAt).starts_with("ustar")) return false;
  uint64_t sum = 0;
  for (size_t at = 0; at < kBlockSize; ++at) {
    const bool in_checksum = at >= kChecksumAt && at < kChecksumAt + kChecksumWidth;
    sum += in_checksum ? ' ' : static_cast<uint8_t>(block[at]);
  }
  return field_value(block.substr(kChecksumAt, kChecksumWidth)) == sum;
}

class TarJudge {
 public:
  explicit TarJudge(Reader& reader) : reader_(reader) {}

  Judgement judge() {
    std::optional<Verdict> verdict;
    while (!verdict) verdict = skip_entry();
    return judgement_of("tar", *verdict, holds_tensors_);
  }

 private:
  std::optional<Verdict> skip_entry() {
    const std::string_view block = reader_.take(kBlockSize);
    if (block.size() < kBlockSize) return Verdict::torn;
    if (is_zeros(block)) {
      const std::string_view second = reader_.peek(kBlockSize);
      if (!is_zeros(second)) return Verdict::unsure;
      return second.size() == kBlockSize ? Verdict::whole : Verdict::torn;
    }
    if (!is_header(block)) return Verdict::unsure;
    const char type = block[kTypeAt];
    std::optional<uint64_t> size = field_value(block.substr(kSizeAt, kSizeWidth));
    const bool describes_next = type == 'x' || type == 'g' || type == 'L' || type == 'K';
    if (!describes_next) {
      if (next_size_) size = std::exchange(next_size_, std::nullopt);
      holds_tensors_ |= is_tensor_entry(up_to_nul(block.substr(0, kNameSize)));
      // Readers disagree on whether a link or a folder has data. Other types have their own rules.
      const bool is_file = type == '0' || type == '\0' || type == '7';
      if (!is_file && (size != 0 || type < '1' || type > '6')) return Verdict::unsure;
    }
    if (!size) return Verdict::unsure;
    if (*size > reader_.left()) return Verdict::torn;
    if (describes_next && !read_description(type, *size)) return Verdict::unsure;
    reader_.skip(round_up(*size, kBlockSize));
    return std::nullopt;
  }

  bool read_description(char type, uint64_t size) {
    if (size > Reader::kMaxRead) return false;
    std::string_view text = reader_.peek(size);
    if (type == 'L') holds_tensors_ |= is_tensor_entry(up_to_nul(text));
    if (type == 'L' || type == 'K') return true;
    // A pax record is "LENGTH key=value\n", and its length counts all of that.
    while (!text.empty()) {
      const size_t space = text.find(' ');
      const std::optional<uint64_t> length = number_of(text.substr(0, space), 10);
      if (space == text.npos || !length || *length < space + 2 || *length > text.size())
        return false;
      const std::string_view record = text.substr(space + 1, *length - space - 2);
      if (record.starts_with("path=")) holds_tensors_ |= is_tensor_entry(record);
      if (record.starts_with("size=")) {
        next_size_ = number_of(record.substr(5), 10);
        if (!next_size_ || type == 'g') return false;
      }
      text.remove_prefix(*length);
    }
    return true;
  }

  Reader& reader_;
  std::optional<uint64_t> next_size_;  // From a pax record. It overrides the next header's.
  bool holds_tensors_ = false;
};

}  // namespace

std::optional<Judgement> judge_tar(const FileToJudge& /*file*/, Reader& reader) {
  if (!is_header(reader.peek(kBlockSize))) return std::nullopt;
  return TarJudge(reader).judge();
}

}  // namespace ckptfs::formats
