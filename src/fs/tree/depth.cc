#include "ckptfs/fs/depth.h"

#include <climits>

namespace ckptfs::fs {

Result<size_t> depth_of(kv::Reader& reader, InodeId directory) {
  size_t depth = 0;
  for (; directory != kRoot && depth <= kMaxDepth; ++depth) {
    directory = TRY(load_inode(reader, directory)).place.directory;
  }
  return depth;
}

Status check_room_below(size_t depth) {
  if (depth < kMaxDepth) return {};
  return fail(Errc::name_too_long, "the tree would be more than {} directories deep", kMaxDepth);
}

std::string abridged(std::string_view path) {
  constexpr size_t kEnd = 1000;
  if (path.size() < PATH_MAX) return std::string(path);
  return fmt::format("{}...{}", path.substr(0, kEnd), path.substr(path.size() - kEnd));
}

}  // namespace ckptfs::fs
