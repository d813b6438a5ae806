#pragma once

#include "codec/residuals.h"

// A context's symbol counts are stored as weights: logarithms, of four steps to a doubling.
namespace ckptfs::codec {

// The weight is zero only if the count is.
uint8_t weight_of(uint32_t count);

// Accepts any kSymbols bytes. The mapping is part of the stored format.
Frequencies frequencies_from(Bytes weights);

}  // namespace ckptfs::codec
