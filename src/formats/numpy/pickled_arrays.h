#pragma once

#include "formats/pickle/walker.h"

namespace ckptfs::formats {

// Walks a pickle as far as it can, and lists the numpy arrays whose bytes are in it. `prefix`, if
// any, starts their names.
Step read_pickled_arrays(pickle::Walker& walker, Input& input, Findings& findings,
                         const std::string& prefix = {});

}  // namespace ckptfs::formats
