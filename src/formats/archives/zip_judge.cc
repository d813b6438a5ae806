#include "formats/judges.h"
#include "zip_records.h"

// A zip is whole if it ends with its own end record. Otherwise its records are followed from the
// start, to tell a torn zip from a whole one that has other bytes after it.
namespace ckptfs::formats {
namespace {

constexpr std::string_view kEndSignature = "PK\5\6";
constexpr size_t kLocalHeaderSize = 30;
constexpr size_t kDirectoryEntrySize = 46;
constexpr size_t kZip64EndSize = 56;
constexpr size_t kLocatorSize = 20;
constexpr size_t kEndSize = 22;
constexpr size_t kMaxCommentSize = 0xffff;
constexpr uint64_t kDescriptorFlag = 8;
constexpr uint64_t kSizeIsInZip64Field = 0xffffffff;
constexpr uint64_t kMaxListedSize = 4 * kMiB;  // Of the directory, searched for tensor entries.

uint64_t zip64_end_size(std::string_view record) { return 12 + little_endian(record, 4, 4); }

class ZipJudge {
 public:
  ZipJudge(const FileToJudge& file, Reader& reader) : file_(file), reader_(reader) {}

  Judgement judge() {
    holds_tensors_ = file_.name.ends_with(".keras");
    // Most zips have no comment, so a short tail is tried first.
    std::optional<uint64_t> directory = find_directory(kEndSize);
    if (!directory) directory = find_directory(kEndSize + kMaxCommentSize);
    if (directory) list_directory(*directory);
    const Verdict verdict = directory ? Verdict::whole : follow_records();
    return judgement_of("zip", verdict, holds_tensors_);
  }

 private:
  // Where the directory starts, if an end record in the last `tail_size` bytes ends the file.
  std::optional<uint64_t> find_directory(size_t tail_size) {
    const uint64_t tail_offset = file_.size - std::min<uint64_t>(file_.size, tail_size);
    reader_.seek(tail_offset);
    std::string tail(reader_.take(std::min(tail_size, Reader::kMaxRead)));
    tail += reader_.take(tail_size - std::min(tail_size, Reader::kMaxRead));
    for (size_t at = 0; (at = tail.find(kEndSignature, at)) != tail.npos; ++at) {
      if (at + kEndSize > tail.size()) break;
      last_end_record_ = std::max(last_end_record_, tail_offset + at);
      if (at + kEndSize + little_endian(tail, at + 20, 2) != tail.size()) continue;
      // A zip stored within this one has an end record too, but its offsets count from elsewhere.
      const uint64_t start = little_endian(tail, at + 16, 4);
      if (start + little_endian(tail, at + 12, 4) == tail_offset + at) return start;
      if (const auto start64 = find_zip64_directory(tail_offset + at)) return start64;
    }
    return std::nullopt;
  }

  std::optional<uint64_t> find_zip64_directory(uint64_t end_record) {
    if (end_record < kLocatorSize) return std::nullopt;
    reader_.seek(end_record - kLocatorSize);
    const std::string_view locator = reader_.peek(kLocatorSize);
    if (!is_record(locator, zip::kZip64Locator, kLocatorSize)) return std::nullopt;
    reader_.seek(little_endian(locator, 8, 8));
    const std::string_view record = reader_.peek(kZip64EndSize);
    if (!is_record(record, zip::kZip64End, kZip64EndSize)) return std::nullopt;
    // Of two equal zips end to end, the second's locator points at the first's record.
    if (reader_.offset() + zip64_end_size(record) != end_record - kLocatorSize) return std::nullopt;
    const uint64_t start = little_endian(record, 48, 8);
    if (start + little_endian(record, 40, 8) != reader_.offset()) return std::nullopt;
    return start;
  }

  static bool is_record(std::string_view bytes, zip::Signature signature, size_t size) {
    return bytes.size() == size && zip::signature_of(bytes_of(bytes)) == signature;
  }

  void list_directory(uint64_t start) {
    reader_.seek(start);
    while (
        !holds_tensors_ && reader_.offset() - start < kMaxListedSize &&
        is_record(reader_.peek(kDirectoryEntrySize), zip::kDirectoryEntry, kDirectoryEntrySize)) {
      skip_directory_entry();
    }
  }

  void skip_directory_entry() {
    const std::string_view fixed = reader_.take(kDirectoryEntrySize);
    if (fixed.size() < kDirectoryEntrySize) return;
    const uint64_t rest = little_endian(fixed, 30, 2) + little_endian(fixed, 32, 2);
    holds_tensors_ |= is_tensor_entry(reader_.take(little_endian(fixed, 28, 2)));
    reader_.skip(rest);
  }

  Verdict follow_records() {
    reader_.seek(0);
    for (bool after_empty_entry = false;;) {
      const std::string_view head = reader_.peek(kEndSize);
      // No whole zip fits into what is left.
      if (head.size() < kEndSize) return Verdict::torn;
      switch (zip::signature_of(bytes_of(head))) {
        case zip::kLocalHeader: {
          const std::optional<uint64_t> size = read_local_header();
          if (reader_.left() < kEndSize) return Verdict::torn;
          if (!size) return judge_unparsed_rest();
          after_empty_entry = size == 0;
          reader_.skip(*size);
          break;
        }
        case zip::kDirectoryEntry: skip_directory_entry(); break;
        case zip::kZip64End: reader_.skip(zip64_end_size(head)); break;
        case zip::kZip64Locator: reader_.skip(kLocatorSize); break;
        case zip::kEnd: return Verdict::unsure;
        default:
          // Python's zipfile leaves an entry's size at zero until all of its data is written.
          return after_empty_entry && last_end_record_ < reader_.offset() ? Verdict::torn
                                                                          : judge_unparsed_rest();
      }
    }
  }

  // Returns the size of the data that follows, unless only a descriptor after the data has it.
  std::optional<uint64_t> read_local_header() {
    const std::string_view fixed = reader_.take(kLocalHeaderSize);
    if (fixed.size() < kLocalHeaderSize) return std::nullopt;
    const bool streamed = (little_endian(fixed, 6, 2) & kDescriptorFlag) != 0;
    const uint64_t size = little_endian(fixed, 18, 4);
    const size_t extra_size = little_endian(fixed, 28, 2);
    holds_tensors_ |= is_tensor_entry(reader_.take(little_endian(fixed, 26, 2)));
    std::string_view fields = reader_.take(extra_size);
    if (streamed) return std::nullopt;
    if (size != kSizeIsInZip64Field) return size;
    // The zip64 field has an id of 1, a length, and the sizes before and after compression.
    while (fields.size() >= 20) {
      const size_t length = little_endian(fields, 2, 2);
      if (little_endian(fields, 0, 2) == 1 && length >= 16) return little_endian(fields, 12, 8);
      fields.remove_prefix(std::min(fields.size(), 4 + length));
    }
    return std::nullopt;
  }

  // For when the records cannot be followed further. The zip might end later in the file, with
  // other bytes after it, so it is torn only if its name says zip and its tail has no end record.
  Verdict judge_unparsed_rest() const {
    const bool named = ends_with_any(file_.name, {".zip", ".npz", ".keras"});
    return named && last_end_record_ < reader_.offset() ? Verdict::torn : Verdict::unsure;
  }

  const FileToJudge& file_;
  Reader& reader_;
  uint64_t last_end_record_ = 0;  // The offset of the last one in the tail, if any.
  bool holds_tensors_ = false;
};

}  // namespace

std::optional<Judgement> judge_zip(const FileToJudge& file, Reader& reader) {
  const std::string_view start = reader.peek(zip::kSignatureWidth);
  if (start != "PK\3\4" && start != kEndSignature) return std::nullopt;
  return ZipJudge(file, reader).judge();
}

}  // namespace ckptfs::formats
