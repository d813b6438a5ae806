#pragma once

#include "ckptfs/base/clock.h"
#include "ckptfs/base/disk.h"
#include "ckptfs/kv/buffered_transaction.h"

// The records of a backup's files. docs/internals/format.md has the bytes.
namespace ckptfs::kv {

struct Frame {
  uint64_t number = 0;
  uint64_t hash = 0;
  Timestamp time;
  Writes writes;
};

struct EncodedFrame {
  std::string bytes;
  uint64_t hash = 0;
};

// Each file has its own `salt`, so that frames which a user has stored as data never count.
EncodedFrame encode_frame(uint64_t salt, uint64_t number, Timestamp time, const Writes& writes);

// Reads a file's sound frames in order, passing over whatever is torn or damaged.
class FrameReader {
 public:
  FrameReader(File& file, uint64_t size, uint64_t salt) : file_(file), size_(size), salt_(salt) {}

  Result<std::optional<Frame>> next();

 private:
  Result<std::string> read(uint64_t offset, uint64_t length);
  Result<std::optional<Frame>> read_frame();
  Status skip_to_magic();

  File& file_;
  const uint64_t size_;
  const uint64_t salt_;
  uint64_t offset_ = 0;
};

}  // namespace ckptfs::kv
