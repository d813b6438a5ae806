#pragma once

#include <memory>

#include "ckptfs/store/file_reader.h"

namespace ckptfs::store {

// Has the size and the holes of `file`, which must outlive it, but every read fails with `error`.
std::unique_ptr<FileReader> failing_reader(const FileReader& file, Error error);

}  // namespace ckptfs::store
