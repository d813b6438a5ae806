#pragma once

#include "ckptfs/fs/records.h"

// The limit on directory depth.
namespace ckptfs::fs {

// No directory is created at, or moved to, a greater depth than this; the root's is zero. A rename
// does not look inside what it moves, so subdirectories can still end up deeper: code that walks
// the tree must either not recurse or stop here.
constexpr size_t kMaxDepth = 512;

// Counting stops once it has passed kMaxDepth.
Result<size_t> depth_of(kv::Reader& reader, InodeId directory);

// Fails if a directory at `depth` may have no subdirectories.
Status check_room_below(size_t depth);

// For reports: shortens a path of PATH_MAX bytes or more by dropping its middle.
std::string abridged(std::string_view path);

}  // namespace ckptfs::fs
