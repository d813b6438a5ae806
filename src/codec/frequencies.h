#pragma once

#include "codec/residuals.h"

// A context's symbol counts are stored as weights: logarithms, of four steps to a doubling.
namespace ckptfs::codec {

// Zero for zero.
uint8_t weight_of(uint32_t count);

// Any kSymbols bytes will do. The result is part of the format.
Frequencies frequencies_from(Bytes weights);

}  // namespace ckptfs::codec
