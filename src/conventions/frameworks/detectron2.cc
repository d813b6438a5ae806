// detectron2 and fvcore: one file for each save. `last_checkpoint` then gets its bare name.

#include "../framework.h"

namespace ckptfs::conventions {
namespace {
namespace detectron2 {

bool classify(const Listing& listing, Signs& /*signs*/) {
  return listing.name == "model_final.pth" ||
         (listing.name.size() == std::string_view("model_0000000.pth").size() &&
          is_numbered_as(listing.name, "model_", ".pth"));
}

}  // namespace detectron2
}  // namespace

const Framework kDetectron2{.name = "detectron2", .classify = detectron2::classify};

}  // namespace ckptfs::conventions
