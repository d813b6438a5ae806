#pragma once

#include <chrono>

#include "ckptfs/base/result.h"

namespace ckptfs::blob {

// What a shell command prints. An error's message finishes "the command ...", and quotes nothing.
Result<std::string> output_of(const std::string& command, std::chrono::seconds timeout,
                              size_t max_size);

}  // namespace ckptfs::blob
