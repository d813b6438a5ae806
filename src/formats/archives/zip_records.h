#pragma once

#include <optional>
#include <string>

#include "formats/parser.h"

// Reads a zip's records in the order in which they were written. Each function that returns a Step
// returns Step::advanced once it has consumed its record.
namespace ckptfs::formats::zip {

constexpr size_t kSignatureWidth = 4;

enum Signature : uint32_t {
  kLocalHeader = 0x04034b50,
  kDescriptor = 0x08074b50,
  kDirectoryEntry = 0x02014b50,
  kZip64End = 0x06064b50,
  kZip64Locator = 0x07064b50,
  kEnd = 0x06054b50,
};

inline uint64_t signature_of(Bytes record) {
  return ckptfs::little_endian(record, 0, kSignatureWidth);
}

inline bool starts_entry(Bytes head) {
  return head[0] == 'P' && signature_of(head) == kLocalHeader;
}

struct Entry {
  std::string name;
  uint64_t data_offset = 0;
  std::optional<uint64_t> size;  // Absent if a descriptor after the data has it.
  bool zip64 = false;            // Its descriptor's sizes take 8 bytes, not 4.
  bool torch_padded = false;     // It has the extra field with which torch aligns data.
};

// The name in the local header that comes next, cut to kMaxNameSize. None if a peek failed.
std::optional<std::string_view> peek_name(Input& input);

// Compressed and encrypted entries are unknown.
Step read_local_header(Input& input, Entry& entry);

// Expects the entry's data to end here, and consumes its descriptor if it has one.
Step read_entry_end(Input& input, const Entry& entry);

// Moves past the entry's data and descriptor, searching at most `search_limit` bytes for that.
Step skip_entry(Input& input, const Entry& entry, uint64_t search_limit);

// Consumes one record of the central directory or of the end.
Step skip_trailing_record(Input& input, uint64_t signature);

}  // namespace ckptfs::formats::zip
