#include "zip_records.h"

namespace ckptfs::formats::zip {
namespace {

constexpr size_t kLocalHeaderSize = 30;
constexpr uint64_t kEncryptedFlag = 1;
constexpr uint64_t kDescriptorFlag = 8;
constexpr uint64_t kSizeIsInZip64Field = 0xffffffff;
constexpr uint64_t kZip64Field = 1;
constexpr uint64_t kTorchPaddingField = 'F' | 'B' << 8;
constexpr uint64_t kMaxTrailingRecordSize = 256 * kKiB;

void read_extra_fields(Bytes fields, Entry& entry) {
  while (fields.size() >= 4) {
    const uint64_t id = little_endian(fields, 0, 2);
    const size_t size = std::min<size_t>(little_endian(fields, 2, 2), fields.size() - 4);
    entry.torch_padded |= id == kTorchPaddingField;
    entry.zip64 |= id == kZip64Field;
    if (id == kZip64Field && size >= 8 && entry.size == kSizeIsInZip64Field) {
      entry.size = little_endian(fields, 4, 8);
    }
    fields = fields.subspan(4 + size);
  }
}

// A record whose fixed part holds the lengths of the rest, side by side.
struct TrailingRecord {
  Signature signature;
  size_t fixed_size = 0;
  size_t lengths_at = 0;
  size_t length_width = 0;
  size_t length_count = 0;
};

constexpr TrailingRecord kTrailingRecords[] = {
    {kDirectoryEntry, 46, 28, 2, 3},
    {kZip64End, 12, 4, 8, 1},
    {kZip64Locator, 20},
    {kEnd, 22, 20, 2, 1},
};

}  // namespace

std::optional<std::string_view> peek_name(Input& input) {
  const auto fixed = input.peek(kLocalHeaderSize);
  if (!fixed) return std::nullopt;
  const size_t size = std::min<size_t>(little_endian(*fixed, 26, 2), kMaxNameSize);
  const auto header = input.peek(kLocalHeaderSize + size);
  if (!header) return std::nullopt;
  return text_of(header->last(size));
}

Step read_local_header(Input& input, Entry& entry) {
  const auto fixed = input.peek(kLocalHeaderSize);
  if (!fixed) return Step::needs_input;
  const uint64_t flags = little_endian(*fixed, 6, 2);
  const uint64_t compression = little_endian(*fixed, 8, 2);
  const uint64_t size = little_endian(*fixed, 22, 4);
  const size_t name_size = little_endian(*fixed, 26, 2);
  const size_t extra_size = little_endian(*fixed, 28, 2);
  if (compression != 0 || (flags & kEncryptedFlag) != 0) return Step::unknown;
  if (name_size > kMaxNameSize) return Step::unknown;

  const auto header = input.peek(kLocalHeaderSize + name_size + extra_size);
  if (!header) return Step::needs_input;
  entry = {.name = std::string(text_of(header->subspan(kLocalHeaderSize, name_size))),
           .data_offset = input.offset() + header->size()};
  if ((flags & kDescriptorFlag) == 0) entry.size = size;
  read_extra_fields(header->last(extra_size), entry);
  input.consume(header->size());
  return Step::advanced;
}

Step read_entry_end(Input& input, const Entry& entry) {
  const uint64_t size = input.offset() - entry.data_offset;
  if (entry.size) return entry.size == size ? Step::advanced : Step::unknown;
  // The signature, a checksum, and the size twice.
  const size_t width = entry.zip64 ? 8 : 4;
  const auto descriptor = input.peek(8 + 2 * width);
  if (!descriptor) return Step::needs_input;
  if (signature_of(*descriptor) != kDescriptor || little_endian(*descriptor, 8, width) != size ||
      little_endian(*descriptor, 8 + width, width) != size) {
    return Step::unknown;
  }
  input.consume(descriptor->size());
  return Step::advanced;
}

Step skip_entry(Input& input, const Entry& entry, uint64_t search_limit) {
  if (entry.size) return input.jump(*entry.size) ? Step::advanced : Step::unknown;
  for (; input.offset() - entry.data_offset <= search_limit; input.consume(1)) {
    const Step step = read_entry_end(input, entry);
    if (step != Step::unknown) return step;
  }
  return Step::unknown;
}

Step skip_trailing_record(Input& input, uint64_t signature) {
  for (const TrailingRecord& record : kTrailingRecords) {
    if (record.signature != signature) continue;
    const auto fixed = input.peek(record.fixed_size);
    if (!fixed) return Step::needs_input;
    uint64_t rest = 0;
    for (size_t i = 0; i < record.length_count; ++i) {
      const size_t at = record.lengths_at + i * record.length_width;
      rest += little_endian(*fixed, at, record.length_width);
    }
    if (rest > kMaxTrailingRecordSize) return Step::unknown;
    if (!input.peek(record.fixed_size + rest)) return Step::needs_input;
    input.consume(record.fixed_size + rest);
    return Step::advanced;
  }
  return Step::unknown;
}

}  // namespace ckptfs::formats::zip
