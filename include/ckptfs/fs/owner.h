#pragma once

#include <unistd.h>

namespace ckptfs::fs {

// Root and the user who opened the store, who could read its folder anyway.
inline bool owns_the_store(uid_t uid) { return uid == 0 || uid == ::geteuid(); }

}  // namespace ckptfs::fs
