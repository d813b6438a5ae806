#pragma once

#include <optional>
#include <vector>

#include "ckptfs/base/buffer.h"
#include "ckptfs/store/content.h"

namespace ckptfs::store {

constexpr size_t kMaxWriteSize = 4 * kMiB;
constexpr uint64_t kMaxFileSize = INT64_MAX;

// The bytes of an open file: a content, and the changes made to it since. Thread-safe.
class Draft {
 public:
  virtual ~Draft() = default;

  virtual uint64_t size() const = 0;
  virtual uint64_t data_bytes() const = 0;

  // Whether what was written from offset 0 on is a checkpoint format that the store knows.
  virtual bool has_known_layout() const = 0;

  // Verified bytes, in order, up to the end of the file. Reads ahead.
  virtual Result<std::vector<SharedBytes>> read(uint64_t offset, size_t length) = 0;

  // The first offset from `from` on that holds data, if any does.
  virtual Result<std::optional<uint64_t>> next_data(uint64_t from) = 0;
  // The first offset from `from` on that is in a hole, or else the size.
  virtual Result<uint64_t> next_hole(uint64_t from) = 0;

  // Copies at most kMaxWriteSize bytes into the write buffer, waiting for room with no lock held.
  // Once this succeeds, disk space for them is set aside.
  virtual Status write(uint64_t offset, Bytes bytes) = 0;
  virtual Status resize(uint64_t size) = 0;
  virtual Status grow_to(uint64_t size) = 0;
  virtual Status punch_hole(uint64_t offset, uint64_t length) = 0;

  // Shares chunks with `source`, which may be this draft. Returns the length, cut at its end.
  virtual Result<uint64_t> copy_from(Draft& source, uint64_t source_offset, uint64_t offset,
                                     uint64_t length) = 0;

  // The present state as a content. Does not wait for its bytes to be hashed or stored.
  virtual Result<ContentPtr> seal() = 0;
};

}  // namespace ckptfs::store
