#include <algorithm>
#include <numeric>

#include "boxes.h"
#include "ckptfs/base/thread_pool.h"
#include "numbers.h"

namespace ckptfs::tensors {
namespace {

constexpr uint64_t kTileBytes = kMiB;
// A thread takes this much at a time, so that it reads each file in long runs.
constexpr uint64_t kTaskBytes = 128 * kMiB;
constexpr unsigned kMostThreads = 8;

// A piece of one tensor, and the part of it that a piece of the other has too.
struct Part {
  size_t pair = 0;
  Shape origin;
  Shape shape;
  Piece own;
  const NumberType* own_type = nullptr;
  Piece other;
  const NumberType* other_type = nullptr;  // Null if there is nothing to compare with.

  uint64_t bytes() const { return count_of(shape) * own_type->width * own_type->values; }
};

// Puts the dimensions in the order in which the own piece's items lie.
void follow_the_file(Part& part) {
  std::vector<size_t> order(part.shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t i) { return part.own.strides[i]; });
  for (Shape* one : {&part.origin, &part.shape, &part.own.origin, &part.own.strides,
                     &part.other.origin, &part.other.strides}) {
    const Shape before = *one;
    for (size_t i = 0; i < before.size(); ++i) (*one)[i] = before[order[i]];
  }
}

// Halves the part until each has at most that many bytes, and is compact in both files.
Status for_each_tile(Part& part, uint64_t bytes, const std::function<Status(const Part&)>& visit) {
  if (part.bytes() <= bytes) return visit(part);
  Shape strides = part.own.strides;
  for (size_t i = 0; i < part.other.strides.size(); ++i)
    strides[i] = std::max(strides[i], part.other.strides[i]);
  const size_t cut = widest(part.shape, strides);
  const uint64_t first = part.origin[cut];
  const uint64_t length = part.shape[cut];
  part.shape[cut] = length / 2;
  TRY(for_each_tile(part, bytes, visit));
  part.origin[cut] += length / 2;
  part.shape[cut] = length - length / 2;
  TRY(for_each_tile(part, bytes, visit));
  part.origin[cut] = first;
  part.shape[cut] = length;
  return {};
}

bool overlap(const Piece& a, const Piece& b) {
  for (size_t i = 0; i < a.shape.size(); ++i) {
    if (a.origin[i] >= b.origin[i] + b.shape[i] || b.origin[i] >= a.origin[i] + a.shape[i])
      return false;
  }
  return true;
}

class Measurer {
 public:
  Measurer(const Catalog& own, const Catalog& other, size_t pairs, Progress& progress)
      : own_(own), other_(other), progress_(progress), figures_(pairs) {}

  Status add(size_t index, const Pair& pair, const Piece& piece) {
    Part part{index, piece.origin, piece.shape, piece, number_type(pair.own->dtype)};
    const NumberType* const type = pair.other != nullptr && pair.other->shape == pair.own->shape
                                       ? number_type(pair.other->dtype)
                                       : nullptr;
    if (type == nullptr || type->values != part.own_type->values) return queue(part);
    part.other_type = type;
    for (const Piece& other : pair.other->pieces) {
      if (!overlap(piece, other)) continue;
      part.other = other;
      for (size_t i = 0; i < piece.shape.size(); ++i) {
        part.origin[i] = std::max(piece.origin[i], other.origin[i]);
        part.shape[i] =
            std::min(piece.origin[i] + piece.shape[i], other.origin[i] + other.shape[i]) -
            part.origin[i];
      }
      TRY(queue(part));
    }
    return {};
  }

  Result<std::vector<Figures>> finish() {
    TRY(submit());
    workers_.wait_until_at_most(0);
    Lock lock(mutex_);
    TRY(outcome_);
    return std::move(figures_);
  }

 private:
  Status queue(Part part) {
    follow_the_file(part);
    return for_each_tile(part, kTaskBytes, [&](const Part& tile) {
      task_.push_back(tile);
      task_bytes_ += std::max(tile.bytes(), kTileBytes / 16);
      return task_bytes_ < kTaskBytes / 2 ? Status() : submit();
    });
  }

  Status submit() {
    workers_.wait_until_at_most(threads_);
    task_bytes_ = 0;
    workers_.submit([this, task = std::exchange(task_, {})]() mutable {
      Status done = catching([&] { return run(task); });
      Lock lock(mutex_);
      if (outcome_) outcome_ = std::move(done);
    });
    Lock lock(mutex_);
    return outcome_;
  }

  Status run(std::vector<Part>& task) {
    const Cancellation::Scope scope(progress_);
    BoxReader own_reader(own_.sources), other_reader(other_.sources);
    for (Part& part : task) {
      Figures figures;
      const auto add_tile = [&](const Part& tile) -> Status {
        TRY(progress_.keep_going());
        const auto read = [&](BoxReader& reader, const Piece& piece,
                              const NumberType* type) -> Result<Numbers> {
          if (type == nullptr) return Numbers();
          return Numbers{type, TRY(reader.read(piece, size_t{type->width} * type->values,
                                               tile.origin, tile.shape))};
        };
        const Numbers own = TRY(read(own_reader, tile.own, tile.own_type));
        figures += figures_of(own, TRY(read(other_reader, tile.other, tile.other_type)));
        progress_.done_bytes += tile.bytes();
        return {};
      };
      const int wider =
          part.other_type != nullptr ? part.other_type->width / part.own_type->width : 1;
      TRY(for_each_tile(part, kTileBytes / std::max(wider, 1), add_tile));
      Lock lock(mutex_);
      figures_[part.pair] += figures;
    }
    return {};
  }

  const Catalog& own_;
  const Catalog& other_;
  Progress& progress_;
  std::vector<Part> task_;
  uint64_t task_bytes_ = 0;
  Mutex mutex_;
  std::vector<Figures> figures_ GUARDED_BY(mutex_);
  Status outcome_ GUARDED_BY(mutex_);
  const unsigned threads_ = std::min(usable_cores(), kMostThreads);
  ThreadPool workers_{"ckptfs-tensors", threads_};
};

}  // namespace

Result<std::vector<std::optional<Figures>>> measure(const Catalog& own, const Catalog& other,
                                                    std::span<const Pair> pairs,
                                                    Progress& progress) {
  std::vector<std::pair<const Piece*, size_t>> pieces;
  for (size_t i = 0; i < pairs.size(); ++i) {
    if (number_type(pairs[i].own->dtype) == nullptr || pairs[i].own->bytes == 0) continue;
    for (const Piece& piece : pairs[i].own->pieces) {
      if (count_of(piece.shape) > 0) pieces.emplace_back(&piece, i);
    }
  }
  std::ranges::sort(pieces, {},
                    [](auto& one) { return std::pair(one.first->source, one.first->offset); });
  Measurer measurer(own, other, pairs.size(), progress);
  for (const auto& [piece, i] : pieces) TRY(measurer.add(i, pairs[i], *piece));
  const std::vector<Figures> figures = TRY(measurer.finish());
  std::vector<std::optional<Figures>> found(pairs.size());
  for (size_t i = 0; i < pairs.size(); ++i) {
    if (number_type(pairs[i].own->dtype) != nullptr) found[i] = figures[i];
  }
  return found;
}

}  // namespace ckptfs::tensors
