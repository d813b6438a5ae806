#include "uploads.h"

#include "ckptfs/kv/tables.h"

namespace ckptfs::checkpoints {

Result<std::vector<std::string>> keys_to_upload(kv::Reader& reader, const Checkpoint& checkpoint) {
  std::vector<std::string> keys;
  // The directory's own inode stands for what was removed from it, such as a marker.
  if (checkpoint.owns_directory && checkpoint.directory)
    keys.push_back(key_of(kv::Table::inode, checkpoint.directory->inode.id));
  // The removal of a marker beside it must arrive too.
  if (checkpoint.directory || !checkpoint.files.empty()) {
    const Entry& own = checkpoint.directory ? *checkpoint.directory : checkpoint.files[0].entry;
    keys.push_back(fs::entry_key({own.inode.place.directory, checkpoint.marker_name()}));
  }
  std::set<InodeId> visited = {fs::kRoot};
  for (const File& file : checkpoint.files) {
    if (file.part == File::Part::none) continue;
    keys.push_back(key_of(kv::Table::inode, file.inode().id));
    for (fs::Place place = file.inode().place;;) {
      keys.push_back(fs::entry_key(place));
      if (!visited.insert(place.directory).second) break;
      Result<fs::Inode> parent = fs::load_inode(reader, place.directory);
      if (parent.is(Errc::not_found)) break;
      place = TRY(std::move(parent)).place;
    }
  }
  return keys;
}

}  // namespace ckptfs::checkpoints
