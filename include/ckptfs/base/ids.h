#pragma once

#include <compare>
#include <cstdint>
#include <functional>

namespace ckptfs {

// An id that is never reused. Zero means none.
template <class Tag>
struct Id {
  uint64_t value = 0;

  explicit operator bool() const { return value != 0; }
  auto operator<=>(const Id&) const = default;
};

using InodeId = Id<struct InodeTag>;
using ContentId = Id<struct ContentTag>;
using TreeId = Id<struct TreeTag>;
using PackId = Id<struct PackTag>;

}  // namespace ckptfs

template <class Tag>
struct std::hash<ckptfs::Id<Tag>> {
  size_t operator()(ckptfs::Id<Tag> id) const noexcept { return id.value; }
};
