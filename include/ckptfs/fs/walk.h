#pragma once

#include "ckptfs/fs/records.h"

namespace ckptfs::fs {

// `path` is relative to where the walk began, and empty for that inode itself.
using Visit = std::function<Status(const std::string& path, const Inode& inode)>;

// Visits an inode and all below it, parents first. It passes over what is removed meanwhile. Its
// memory grows with the tree's depth, not its size.
Status walk(kv::Reader& reader, InodeId start, const Visit& visit);

}  // namespace ckptfs::fs
