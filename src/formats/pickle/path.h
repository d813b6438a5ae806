#pragma once

#include <string>

#include "walker.h"

namespace ckptfs::formats::pickle {

// The keys and positions that lead to the value at `index` of the stack, such as "model.0.weight".
// Its containers are unfinished, so this is a guess, but pickles of one shape get the same one.
// Empty if it lies too deep.
std::string path_on_stack(const Walker& walker, size_t index);

}  // namespace ckptfs::formats::pickle
