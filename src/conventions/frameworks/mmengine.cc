// mmengine: one file for each save. `last_checkpoint` then gets its full path.

#include "../framework.h"

namespace ckptfs::conventions {
namespace {
namespace mmengine {

bool classify(const Listing& listing, Signs& /*signs*/) {
  return is_numbered_as(listing.name, "epoch_", ".pth") ||
         is_numbered_as(listing.name, "iter_", ".pth");
}

}  // namespace mmengine
}  // namespace

const Framework kMmengine{.name = "mmengine", .classify = mmengine::classify};

}  // namespace ckptfs::conventions
