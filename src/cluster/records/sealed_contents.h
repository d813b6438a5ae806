#pragma once

#include "ckptfs/blob/sealed_bucket.h"
#include "ckptfs/kv/engine.h"

namespace ckptfs::cluster {

// An engine that encrypts the records of contents, which hold small files and the ends of others.
// It also reads those that format version 1 left in the clear.
std::unique_ptr<kv::Engine> with_sealed_contents(kv::Engine& below, const blob::Keys& keys);

// Rewrites every content through such an engine, unless that has been done.
Status seal_old_contents(kv::Engine& sealing);

}  // namespace ckptfs::cluster
