#pragma once

#include "ask.h"
#include "ckptfs/volume/volume.h"

// For the commands that change a store, and take a bucket's URL as well as a folder.
namespace ckptfs::cli {

Parameter writable_store_parameter();
Parameter cache_dir_option();
Parameter take_over_flag();

// The folder that STORE stands for. A URL's is in the cache, and is made, or recovered, unless it
// is up to date already. This machine is then the bucket's writer.
Result<std::string> have_store(const Arguments& arguments);

// Runs a command that changes the closed store or the URL in DIR, unless it is a dry run.
Result<Json> change_store(const Arguments& arguments, const Json& request, std::string label);

// Opens the STORE of a mount's arguments in this process, with all of a mount's background work.
Result<std::unique_ptr<volume::Volume>> open_as_writer(const Arguments& arguments,
                                                       std::string purpose);
// Shows the progress of the uploads, and gives up on a long outage.
Status upload_and_close(std::unique_ptr<volume::Volume> volume);

}  // namespace ckptfs::cli
