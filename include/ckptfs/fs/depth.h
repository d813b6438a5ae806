#pragma once

#include "ckptfs/fs/records.h"

// How deep the tree goes.
namespace ckptfs::fs {

// No directory is made at, or moved to, a level past this one. The root's level is zero. A rename
// does not look inside what it moves, so it can still carry directories to any depth: whatever
// walks the tree must either not recurse or stop here.
constexpr size_t kMaxDepth = 512;

// Counting stops once it has passed kMaxDepth.
Result<size_t> depth_of(kv::Reader& reader, InodeId directory);

// Refuses to put a directory in one of this depth, if that is the last.
Status check_room_below(size_t depth);

// For reports. A path that is too long for any system call loses its middle.
std::string abridged(std::string_view path);

}  // namespace ckptfs::fs
