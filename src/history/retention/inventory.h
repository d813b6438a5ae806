#pragma once

#include "ckptfs/history/history.h"
#include "ckptfs/history/pins.h"

// What history could give up, and what that would free.
namespace ckptfs::history {

struct Holding {
  enum class Kind {
    record,      // A removal, an interrupted file, or what a healing set aside.
    loose_file,  // A large file that only versions have. `record` is one of them, with it as root.
    version,     // A version, and the directory's older ones, for their small files.
  };
  struct File {
    ContentId content;
    uint64_t bytes = 0;
  };

  Kind kind = Kind::record;
  VersionRecord record;
  std::vector<File> files;  // Without those that the live tree or a snapshot has too.
  uint64_t yield = 0;       // The stored bytes that it frees, once all before it have gone.
};

// Reads all that differs between history and the live tree, and the live tree's large files. Stops
// at kMaxHoldings records and twice as many in all, so a later call may find more.
constexpr size_t kMaxHoldings = 200000;
Result<std::vector<Holding>> take_inventory(kv::Reader& reader, TreePins& pins,
                                            const Cancellation& cancellation);

// Sets each one's yield, for this order. Small files count at their size.
Status estimate_yields(store::Store& store, std::vector<Holding>& holdings,
                       const Cancellation& cancellation);

}  // namespace ckptfs::history
