#pragma once

#include "ckptfs/history/entry.h"

// A trainer's state names its best checkpoint, which it loads again at the end.
namespace ckptfs::checkpoints {

// The text in which a file of a save may do that. Empty for most files.
Result<std::string> state_in(store::Store& store, std::string_view path, const fs::Inode& file);

// Whether such text has a path that ends in this name.
bool mentions(std::string_view text, std::string_view name);

}  // namespace ckptfs::checkpoints
