#pragma once

#include <optional>

#include "ckptfs/base/bytes.h"
#include "ckptfs/formats/view.h"

// torch.distributed.checkpoint: torch files end to end in *.distcp, and a table in .metadata.
namespace ckptfs::formats {

constexpr size_t kMaxDcpMetadataSize = 64 * kMiB;

// One of those torch files.
struct DcpItem {
  std::string name;
  std::string file;
  uint64_t offset = 0;
  uint64_t size = 0;

  // If it is a box of a tensor, and not some other object.
  struct Box {
    Shape whole;
    Shape origin;
  };
  std::optional<Box> box;
};

// None if the table is not understood, or is beyond the bounds of a pickle.
std::optional<std::vector<DcpItem>> dcp_items(Bytes metadata);

}  // namespace ckptfs::formats
