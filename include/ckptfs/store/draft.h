#pragma once

#include <optional>
#include <vector>

#include "ckptfs/base/buffer.h"
#include "ckptfs/store/content.h"

namespace ckptfs::store {

constexpr size_t kMaxWriteSize = 4 * kMiB;
constexpr uint64_t kMaxFileSize = INT64_MAX;

// What was made of a file's layout as it was being written.
enum class Verdict {
  unknown,
  tensors,  // It holds some, and may or may not be whole.
  whole,
};

// The bytes of an open file: a content, and the changes made to it since. Thread-safe.
class Draft {
 public:
  virtual ~Draft() = default;

  virtual uint64_t size() const = 0;
  virtual uint64_t data_bytes() const = 0;

  virtual Verdict verdict() const = 0;

  // Verified bytes, in order, up to the end of the file. Reads ahead.
  virtual Result<std::vector<SharedBytes>> read(uint64_t offset, size_t length) = 0;

  // Where the chunk or hole at `offset` ends. Reading up to there decodes one chunk at most.
  virtual Result<uint64_t> end_of_piece(uint64_t offset) = 0;

  // Reads only where the two do not share their chunks.
  virtual Result<bool> equals(uint64_t offset, Draft& other, uint64_t other_offset,
                              uint64_t length) = 0;

  // The first offset from `from` on that holds data, if any does.
  virtual Result<std::optional<uint64_t>> next_data(uint64_t from) = 0;
  // The first offset from `from` on that is in a hole, or else the size.
  virtual Result<uint64_t> next_hole(uint64_t from) = 0;

  // Copies at most kMaxWriteSize bytes into the write buffer, waiting for room with no lock held.
  // Once this succeeds, disk space for them is set aside.
  virtual Status write(uint64_t offset, Bytes bytes) = 0;
  virtual Status append(Bytes bytes) = 0;
  virtual Status resize(uint64_t size) = 0;
  virtual Status grow_to(uint64_t size) = 0;
  virtual Status punch_hole(uint64_t offset, uint64_t length) = 0;

  // Shares chunks with `source`, which may be this draft. Returns the length, cut at its end.
  virtual Result<uint64_t> copy_from(Draft& source, uint64_t source_offset, uint64_t offset,
                                     uint64_t length) = 0;

  // Drops all that it holds for this content.
  virtual Status reset(const ContentPtr& content) = 0;

  // The next three are for a store that mounts share. This one puts what has been changed since the
  // base on top of another content, which becomes the base. If all were appends, they move to its
  // end.
  virtual Status rebase(const ContentPtr& content) = 0;
  virtual bool only_appended() const = 0;
  // The content of the last seal() is the base from now on.
  virtual void settle() = 0;

  // The present state as a content. Does not wait for its bytes to be hashed or stored.
  virtual Result<ContentPtr> seal() = 0;
};

}  // namespace ckptfs::store
