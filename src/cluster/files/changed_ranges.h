#pragma once

#include <map>
#include <optional>
#include <vector>

#include "ckptfs/base/result.h"
#include "ckptfs/store/file_writer.h"

namespace ckptfs::cluster {

// How an open file differs from its base content, so that the same changes can be reapplied on top
// of another mount's commit. Not thread-safe.
class ChangedRanges {
 public:
  static constexpr size_t kMaxRanges = 1 << 19;

  explicit ChangedRanges(uint64_t base_size) : base_size_(base_size), sealed_size_(base_size) {}

  Status note_write(uint64_t from, uint64_t to, bool appends);
  void note_resize(uint64_t old_size, uint64_t size);
  void note_seal(uint64_t size);

  // The last sealed content becomes the base.
  void note_commit();

  std::string encode() const;
  static Result<ChangedRanges> decode(std::string_view bytes);

  bool only_appended() const { return !sealed_.placed && !recent_.placed; }

  // Makes the other mount's content the base, and returns how to reapply the changes on it.
  store::Overlay rebase(uint64_t their_size, uint64_t own_size);

 private:
  struct Changes {
    std::map<uint64_t, uint64_t> written;  // Start offset to end offset.
    std::optional<uint64_t> shrunk_to;     // The smallest size it was truncated to, if any.
    uint64_t reach = 0;                    // The size that these changes alone would give it.
    bool placed = false;  // Some change was not an append, so all keep their offsets.

    void write(uint64_t from, uint64_t to);
    void shrink(uint64_t size);
    void add(const Changes& later);
  };

  uint64_t base_size_;
  uint64_t sealed_size_;
  Changes sealed_;
  Changes recent_;
};

}  // namespace ckptfs::cluster
