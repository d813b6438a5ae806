#pragma once

#include "ckptfs/conventions/names.h"

namespace ckptfs::conventions {

// As numbering_of(), but the numbers of "gpt2" and "seed-3" may change too.
Numbering numbering_of_all(std::string_view name);

// Whether the name has a word such as "run" or "version", and is not a step's name.
bool is_run_name(std::string_view name);

}  // namespace ckptfs::conventions
