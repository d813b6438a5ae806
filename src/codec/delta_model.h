#pragma once

#include <vector>

#include "codec/residuals.h"

// What the encoder of a delta chooses. None of it is part of the format.
namespace ckptfs::codec {

// Fills `groups` with those that differ. Both arrays are whole groups of elements of this width.
Model choose_model(Bytes elements, const uint8_t* base, uint8_t width,
                   std::vector<uint32_t>& groups);

}  // namespace ckptfs::codec
