#pragma once

#include <map>
#include <optional>
#include <vector>

#include "ckptfs/base/result.h"

namespace ckptfs::store {

// How a draft differs from its base, so that the same can be done to what another mount has made of
// that base. Not thread-safe.
class ChangedRanges {
 public:
  static constexpr size_t kMaxRanges = 1 << 19;

  struct Range {
    uint64_t from = 0;
    uint64_t to = 0;
  };
  struct Kept {
    uint64_t from = 0;
    uint64_t to = 0;
    uint64_t target = 0;
  };
  // The other's bytes, less `cut`, under the draft's own that are kept.
  struct Merge {
    Range cut;
    std::vector<Kept> kept;
    uint64_t size = 0;
  };

  // It notes nothing unless it is `wanted`.
  ChangedRanges(bool wanted, uint64_t base_size) : wanted_(wanted), base_size_(base_size) {}

  enum class Write { placed, appended };
  Status note_write(uint64_t from, uint64_t to, Write kind = Write::placed);
  void note_resize(uint64_t old_size, uint64_t size);
  void note_seal(uint64_t size);

  // What was sealed last is the base.
  void settle();
  void start_over(uint64_t base_size) { *this = {wanted_, base_size}; }

  bool only_appended() const { return !sealed_.placed && !recent_.placed; }

  // The other's content is the base from now on.
  Merge rebase(uint64_t their_size, uint64_t own_size);

 private:
  struct Changes {
    std::map<uint64_t, uint64_t> written;  // From where to where.
    std::optional<uint64_t> shrunk_to;     // The least size that it has had, if it has shrunk.
    uint64_t reach = 0;                    // The size that these changes alone would give it.
    bool placed = false;                   // Some change was no append, so all keep their offsets.

    void write(uint64_t from, uint64_t to);
    void shrink(uint64_t size);
    void add(const Changes& later);
  };

  bool wanted_;
  uint64_t base_size_;
  uint64_t sealed_size_ = 0;
  Changes sealed_;
  Changes recent_;
};

}  // namespace ckptfs::store
