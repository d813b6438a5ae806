#pragma once

#include <chrono>

#include "ckptfs/base/result.h"

namespace ckptfs::blob {

// Runs a shell command for its output. Errors read on from "the command ...", and quote nothing.
Result<std::string> output_of(const std::string& command, std::chrono::seconds timeout,
                              size_t max_size);

}  // namespace ckptfs::blob
