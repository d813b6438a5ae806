#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "ckptfs/store/content.h"
#include "ckptfs/store/file_reader.h"

namespace ckptfs::store {

constexpr size_t kMaxWriteSize = 4 * kMiB;
constexpr uint64_t kMaxFileSize = INT64_MAX;

// What a file's headers revealed while it was being written.
enum class Layout {
  unknown,
  tensors,  // The file holds tensors, and may be incomplete.
  whole,
};

// Is notified of a writer's changes in order, under the writer's lock. This base class ignores
// them.
class WriteObserver {
 public:
  virtual ~WriteObserver() = default;

  // A failure refuses the change.
  virtual Status before_write(uint64_t /*from*/, uint64_t /*to*/, bool /*appends*/) { return {}; }
  // `old_size` is zero for grow_to(), which never truncates.
  virtual void before_resize(uint64_t /*old_size*/, uint64_t /*size*/) {}
  virtual void before_seal(uint64_t /*size*/) {}

  // The next two have all that it takes to repeat the change. The third is for any other.
  virtual void wrote(std::optional<uint64_t> /*offset*/, Bytes /*bytes*/) {}
  virtual void resized(uint64_t /*size*/) {}
  virtual void rearranged() {}
};

// How to lay ranges of a writer's own bytes over another content.
struct Overlay {
  struct Range {
    uint64_t from = 0;
    uint64_t to = 0;
  };
  struct Move {
    uint64_t from = 0;
    uint64_t to = 0;
    uint64_t target = 0;
  };

  Range hole;  // Cleared before the moves are applied.
  std::vector<Move> moves;
  uint64_t size = 0;
};

// An open file: a content, and the changes made to it since. Thread-safe.
class FileWriter : public FileReader {
 public:
  static constexpr std::nullopt_t kAtEnd = std::nullopt;

  // Copies at most kMaxWriteSize bytes into the write buffer. See Store::has_room().
  // Once this succeeds, disk space for them is set aside.
  virtual Status write(std::optional<uint64_t> offset, Bytes bytes) = 0;
  virtual Status resize(uint64_t size) = 0;
  virtual Status grow_to(uint64_t size) = 0;
  virtual Status punch_hole(uint64_t offset, uint64_t length) = 0;
  // Shares chunks with `source`, which may be this file. Returns the length, up to the source's
  // end.
  virtual Result<uint64_t> splice(const FileReader& source, uint64_t source_offset, uint64_t offset,
                                  uint64_t length) = 0;
  // Gives an empty file all of `source`, as splice() does, with the layout of a file that was
  // written in order.
  virtual Status fill(const FileReader& source) = 0;

  // Makes the file hold `content` under an overlay. `plan` runs under the writer's lock, with the
  // present size, and calls `apply` once. If that fails to load a page, the file is as it was.
  using Apply = std::function<Status(const Overlay&)>;
  using Plan = std::function<Status(uint64_t size, const Apply& apply)>;
  virtual Status reset(const ContentPtr& content, const Plan& plan) = 0;

  virtual Layout layout() const = 0;
  // Reads the headers that the file already has, as if they had just been written.
  virtual Status scan_again() = 0;
  // The present state as a content. Does not wait for its bytes to be hashed or stored.
  virtual Result<ContentPtr> seal() = 0;
};

}  // namespace ckptfs::store
