#include "shards.h"

#include "ckptfs/layout/names.h"

namespace ckptfs::fs {
namespace {

// A directory with more entries is no place where one save overwrites the last.
constexpr size_t kMaxNeighbours = 256;

// Weights and their optimizer's state, of which the other has been overwritten already: nearer to
// now than to this one's last save.
Result<bool> partner_has_moved_on(kv::Reader& reader, const Inode& file) {
  if (!layout::has_tensor_extension(file.place.name)) return false;
  const bool companion = layout::is_companion_name(file.place.name);
  for (const DirectoryEntry& entry :
       TRY(list_entries(reader, file.place.directory, 0, kMaxNeighbours))) {
    if (!layout::has_tensor_extension(entry.name) ||
        layout::is_companion_name(entry.name) == companion) {
      continue;
    }
    const Result<Inode> other = load_inode(reader, entry.id);
    if (other && other->overwrote &&
        seconds_between(other->modified, wall_time()) <
            seconds_between(file.modified, other->modified)) {
      return true;
    }
  }
  return false;
}

}  // namespace

Result<bool> is_shard(kv::Reader& reader, const Inode& file) {
  if (file.names == 0 || layout::is_log_name(file.place.name)) return false;
  // Megatron has the rank in the directory's name.
  return layout::is_part_name(file.place.name) ||
         layout::is_part_name(TRY(load_inode(reader, file.place.directory)).place.name) ||
         TRY(partner_has_moved_on(reader, file));
}

}  // namespace ckptfs::fs
