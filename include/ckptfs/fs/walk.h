#pragma once

#include "ckptfs/fs/records.h"

namespace ckptfs::fs {

// `path` is relative to where the walk began, and empty for that inode itself.
using Visit = std::function<Status(const std::string& path, const Inode& inode)>;

// Visits an inode and everything below it, parents first, skipping what is removed meanwhile.
// Memory use grows with the tree's depth, not its size.
Status walk(kv::Reader& reader, InodeId start, const Visit& visit);

}  // namespace ckptfs::fs
