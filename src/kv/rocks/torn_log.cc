#include "torn_log.h"

#include <rocksdb/file_checksum.h>

#include <algorithm>
#include <bit>
#include <filesystem>
#include <optional>

#include "ckptfs/base/disk.h"
#include "ckptfs/base/little_endian.h"
#include "ckptfs/base/log.h"

namespace ckptfs::kv {
namespace {

constexpr size_t kMaxLog = 256 * kMiB;
constexpr size_t kSector = 512;

// RocksDB logs a write as fragments, none of which crosses a block. A fragment's header has a
// masked CRC of its type and payload (4 bytes), the payload's length (2) and the type (1).
constexpr size_t kBlock = 32 * kKiB;
constexpr size_t kHeader = 7;
constexpr uint32_t kCrcMask = 0xa282ead8;
enum class Part : uint8_t { whole = 1, first = 2, middle = 3, last = 4 };

struct Fragment {
  size_t begin = 0;
  size_t end = 0;
  Part part = Part::whole;

  [[nodiscard]] bool starts_a_write() const { return part == Part::whole || part == Part::first; }
  [[nodiscard]] bool ends_a_write() const { return part == Part::whole || part == Part::last; }
};

// Parses a fragment's header, without verifying it. The header must lie within the log.
Fragment fragment_at(Bytes log, size_t at) {
  return {.begin = at,
          .end = at + kHeader + little_endian(log, at + 4, 2),
          .part = static_cast<Part>(log[at + 6])};
}

uint32_t crc_of(Bytes bytes) {
  const auto crc = rocksdb::GetFileChecksumGenCrc32cFactory()->CreateFileChecksumGenerator({});
  const std::string_view text = text_of(bytes);
  crc->Update(text.data(), text.size());
  crc->Finalize();
  uint32_t value = 0;
  for (const char byte : crc->GetChecksum()) value = (value << 8U) | static_cast<uint8_t>(byte);
  return value;
}

bool is_sound(Bytes log, const Fragment& fragment) {
  if (fragment.part < Part::whole || fragment.part > Part::last) return false;
  if (fragment.end > log.size() || (fragment.end - 1) / kBlock != fragment.begin / kBlock)
    return false;
  const size_t type_at = fragment.begin + kHeader - 1;
  const uint32_t crc = crc_of(log.subspan(type_at, fragment.end - type_at));
  return std::rotr(crc, 15) + kCrcMask == little_endian(log, fragment.begin, 4);
}

// Whether a sector that the range touches has only zeros from `write_begin` on.
bool has_blank_sector(Bytes log, size_t write_begin, size_t begin, size_t end) {
  for (size_t at = round_down(begin, kSector); at < std::min(end, log.size()); at += kSector) {
    const size_t from = std::max(at, write_begin);
    const Bytes written = log.subspan(from, std::min(at + kSector, log.size()) - from);
    if (std::ranges::all_of(written, [](uint8_t byte) { return byte == 0; })) return true;
  }
  return false;
}

// Tries every offset, since the headers that lead to the next write may be lost.
bool shows_a_later_write(Bytes log, size_t after) {
  for (size_t at = after + 1; at + kHeader <= log.size(); ++at) {
    const Fragment fragment = fragment_at(log, at);
    const bool is_followed = fragment.ends_a_write() && fragment.end < log.size();
    if ((fragment.starts_a_write() || is_followed) && is_sound(log, fragment)) return true;
  }
  return false;
}

bool is_torn(Bytes log, size_t write_begin, const Fragment& bad) {
  if (!has_blank_sector(log, write_begin, bad.begin, bad.begin + kHeader)) {
    if (bad.ends_a_write() && bad.end < log.size()) return false;
    if (!has_blank_sector(log, write_begin, bad.begin, bad.end)) return false;
  }
  return !shows_a_later_write(log, bad.begin);
}

std::optional<size_t> begin_of_torn_write(Bytes log) {
  size_t write_begin = 0;
  for (size_t at = 0; at + kHeader <= log.size();) {
    const Fragment fragment = fragment_at(log, at);
    if (!is_sound(log, fragment)) {
      if (is_torn(log, write_begin, fragment)) return write_begin;
      break;
    }
    at = fragment.end;
    if (fragment.ends_a_write()) write_begin = at;
    if (const size_t left = kBlock - (at % kBlock); left < kHeader) at += left;
  }
  return std::nullopt;
}

// Logs are named by a number, of six digits or more.
std::string newest_log(const std::vector<std::string>& names) {
  std::string newest;
  for (const std::string& name : names) {
    const bool later = name.size() == newest.size() ? name > newest : name.size() > newest.size();
    if (later && name.ends_with(".log")) newest = name;
  }
  return newest;
}

}  // namespace

Result<bool> cut_torn_write(const std::string& directory) {
  const std::string name = newest_log(TRY(system_disk().list(directory)));
  if (name.empty()) return false;
  const std::string path = directory + "/" + name;
  const uint64_t size = TRY(TRY(system_disk().open(path, {}))->size());
  if (size > kMaxLog) return false;
  const std::string bytes = TRY(read_small_file(system_disk(), path, size));
  const std::optional<size_t> begin = begin_of_torn_write(bytes_of(bytes));
  if (!begin) return false;
  // No sync needed: if the truncation is lost, the next open repeats it.
  std::error_code error;
  std::filesystem::resize_file(path, *begin, error);
  if (error) return fail(Errc::io, "cannot shorten the database's log: {}", error.message());
  log::warning("the database's last write was torn, as by a power cut; dropped its {} bytes",
               size - *begin);
  return true;
}

}  // namespace ckptfs::kv
