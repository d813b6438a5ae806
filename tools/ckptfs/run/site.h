#pragma once

#include <memory>

#include "../ask.h"
#include "ckptfs/mirror/mirror.h"

namespace ckptfs::cli {

using mirror::Ending;

// The directory in which a job works, and the store behind it.
class Site {
 public:
  struct Activity {
    uint64_t count = 0;  // Changes while saves are being written.
    bool is_in_a_save = false;
  };

  virtual ~Site() = default;

  // A command about the whole store.
  virtual Result<Json> ask(Json request, std::string label) = 0;
  // Call it after healing, and before the job starts.
  virtual Status make_ready() { return {}; }
  virtual Activity activity() = 0;
  // A child of this process that is not the job's, or zero.
  virtual pid_t own_child() const { return 0; }
  // Makes all that the job has written safe, and closes the store.
  virtual Status finish(Ending ending) = 0;
};

// These take a mount's arguments, with full paths and a folder as the STORE.
Result<std::unique_ptr<Site>> mounted_site(const Arguments& arguments);
Result<std::unique_ptr<Site>> plain_site(const Arguments& arguments);
// Takes in what a directory holds while no mount hides it.
Status take_in_mountpoint(const Arguments& arguments, bool uploads);

}  // namespace ckptfs::cli
