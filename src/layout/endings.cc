#include "ckptfs/layout/endings.h"

#include <algorithm>
#include <cstring>

namespace ckptfs::layout {
namespace {

// The superblock records where the file ends, and from version 3 on whether a writer has it open.
std::optional<bool> hdf5_is_whole(Bytes head, uint64_t size) {
  if (head.size() < 64) return false;
  const uint8_t version = head[8];
  if (version > 3 || head[version < 2 ? 13 : 9] != sizeof(uint64_t)) return std::nullopt;
  uint64_t end = 0;
  std::memcpy(&end, &head[version == 0 ? 40 : version == 1 ? 44 : 28], sizeof end);
  return end == size && (version < 3 || head[11] == 0);
}

}  // namespace

std::optional<bool> ends_properly(std::string_view name, Bytes head, Bytes tail, uint64_t size) {
  const std::string_view start = text_of(head);
  const std::string_view end = text_of(tail);
  if (start.starts_with("\x89HDF\r\n\x1a\n")) return hdf5_is_whole(head, size);
  if (name.ends_with(".keras") && start.starts_with("PK")) return end.find("PK\5\6") != end.npos;
  if ((name.ends_with(".pdparams") || name.ends_with(".pdopt")) && start.starts_with('\x80')) {
    return end.ends_with('.');
  }
  if (name.ends_with(".index")) return end.ends_with("\x57\xfb\x80\x8b\x24\x75\x47\xdb");
  return std::nullopt;
}

bool looks_like_text(Bytes bytes) {
  return std::none_of(bytes.begin(), bytes.end(),
                      [](uint8_t byte) { return byte < '\a' || (byte > '\r' && byte < '\x1b'); });
}

void JsonBalance::feed(Bytes bytes) {
  for (uint8_t byte : bytes) {
    seen_anything_ = seen_anything_ || byte > ' ';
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

}  // namespace ckptfs::layout
