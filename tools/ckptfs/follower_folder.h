#pragma once

#include "command.h"

namespace ckptfs::cli {

// A mount's arguments carry a follower's URL under this name, and its cache folder as the STORE.
constexpr const char* kFollowedUrl = "--blobs";

// One of ckptfs's folders in --cache-dir, or in the user's cache.
Result<std::string> cache_folder(const Arguments& arguments, const char* name);

// Takes the arguments of a mount of a URL, with a full MOUNTPOINT. Also removes the folders that
// this host's earlier followers have left.
Result<Arguments> as_follower(const Arguments& arguments);

}  // namespace ckptfs::cli
