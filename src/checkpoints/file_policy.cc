#include "ckptfs/checkpoints/file_policy.h"

#include "checkpoints/saves/writers.h"
#include "ckptfs/conventions/names.h"

namespace ckptfs::checkpoints {

bool may_hold_tensors(const fs::Inode& inode) {
  const std::string& name = inode.place.name;
  return inode.is_file() &&
         (inode.has_tensors || conventions::may_hold_tensors(conventions::kind_of(name))) &&
         !conventions::is_data_set_name(name);
}

history::FilePolicy file_policy() {
  return {may_hold_tensors,
          [](std::string_view name) { return conventions::final_name(name).has_value(); },
          [](WriterId writer) { return writer == kFileTool; }, conventions::is_step_name};
}

}  // namespace ckptfs::checkpoints
