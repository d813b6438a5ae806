#pragma once

#include <functional>
#include <memory>

#include "ckptfs/base/bytes.h"
#include "ckptfs/base/progress.h"
#include "ckptfs/formats/view.h"

// The tensors of one checkpoint, however they are spread over its files.
namespace ckptfs::tensors {

using formats::Shape;

// Not thread-safe.
class File {
 public:
  virtual ~File() = default;

  // Fills `into`, or fails.
  virtual Status read(uint64_t offset, MutableBytes into) = 0;
};

struct Source {
  std::string path;  // Within the checkpoint.
  uint64_t size = 0;
  std::function<Result<std::unique_ptr<File>>()> open;  // Thread-safe.
};

// A box of a tensor. All of it lies within its source.
struct Piece {
  size_t source = 0;
  uint64_t offset = 0;
  Shape origin;
  Shape shape;
  Shape strides;  // In items.
};

struct Tensor {
  std::string name;
  std::string dtype;
  Shape shape;
  uint64_t bytes = 0;
  bool is_weight = false;  // Floats of the model, by their name and their file's.
  std::vector<Piece> pieces;
};

struct Catalog {
  static constexpr size_t kMaxPieces = 1 << 20;

  struct Unread {
    std::string path;
    std::string cause;
  };

  std::vector<Source> sources;
  std::vector<Tensor> tensors;  // By file, and then in the file's order.
  std::vector<Unread> unread;   // Files that seem to hold tensors.
};

// Reads only headers.
Result<Catalog> catalog_of(std::vector<Source> sources, const Cancellation& cancellation);

// The file at `path`, all that are below it, or those that have it as their prefix.
Result<std::vector<Source>> sources_at(const std::string& path);

// For each tensor of `own`, the same one in `other`, or null. The two may be of other formats and
// shards, and one name may have a prefix such as "model.". Their shapes and types may differ.
std::vector<const Tensor*> counterparts(const Catalog& own, const Catalog& other);

}  // namespace ckptfs::tensors
