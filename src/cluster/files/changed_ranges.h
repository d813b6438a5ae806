#pragma once

#include <map>
#include <optional>
#include <vector>

#include "ckptfs/base/result.h"
#include "ckptfs/store/file_writer.h"

namespace ckptfs::cluster {

// How an open file differs from its base, so that the same can be done to what another mount has
// made of that base. Not thread-safe.
class ChangedRanges {
 public:
  static constexpr size_t kMaxRanges = 1 << 19;

  explicit ChangedRanges(uint64_t base_size) : base_size_(base_size), sealed_size_(base_size) {}

  Status note_write(uint64_t from, uint64_t to, bool appends);
  void note_resize(uint64_t old_size, uint64_t size);
  void note_seal(uint64_t size);

  // What was sealed last is the base.
  void note_commit();

  bool only_appended() const { return !sealed_.placed && !recent_.placed; }

  // The other's content is the base from now on.
  store::Overlay rebase(uint64_t their_size, uint64_t own_size);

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

  uint64_t base_size_;
  uint64_t sealed_size_;
  Changes sealed_;
  Changes recent_;
};

}  // namespace ckptfs::cluster
