#pragma once

#include <set>
#include <span>
#include <string_view>

#include "ckptfs/base/mutex.h"

// A job that overwrites the same files at each save writes them in rounds. The files are of one
// save only between two rounds, and nothing in their bytes shows when that is. Pure functions.
namespace ckptfs::mirror {

// A pause of this length is training, unless something shows otherwise.
constexpr std::chrono::seconds kRest{2};

// One file, from its first write to its close.
struct Write {
  std::string_view path;
  Deadline begun;
  Deadline ended;
};

struct Rounds {
  enum class End {
    open,       // The files may be of two saves.
    once_idle,  // They are of one, if the job now rests.
    reached,
  };

  size_t count = 0;
  End end = End::open;
};

// `writes` are in the order in which they began. The last stored save had `size` files, of which
// `expected` are still there.
Rounds find_rounds(std::span<const Write> writes, const std::set<std::string_view>& expected,
                   size_t size);

}  // namespace ckptfs::mirror
