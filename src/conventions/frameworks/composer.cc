// MosaicML Composer: "ep1-ba500-rank0.pt", or a directory "ep1-ba500" of DCP shards.

#include "../framework.h"

namespace ckptfs::conventions {
namespace {
namespace composer {

bool classify(const Listing& listing, Signs& /*signs*/) {
  const Tokens tokens = tokens_of(listing.name);
  return tokens.size() >= 4 && tokens[0].text == "ep" && tokens[1].is_number() &&
         tokens[2].text == "ba" && tokens[3].is_number();
}

}  // namespace composer
}  // namespace

const Framework kComposer{.name = "Composer", .classify = composer::classify};

}  // namespace ckptfs::conventions
