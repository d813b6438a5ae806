#pragma once

#include <rocksdb/status.h>

#include "ckptfs/base/result.h"

namespace ckptfs::kv {

inline Status status_of(const rocksdb::Status& status) {
  if (status.ok()) return {};
  // RocksDB reports a missing database as an invalid argument, and some damage as unsupported.
  const bool lost = status.IsCorruption() || status.IsPathNotFound() || status.IsNotFound() ||
                    status.IsInvalidArgument() || status.IsNotSupported();
  const Errc code = status.IsNoSpace() ? Errc::no_space : lost ? Errc::corrupt : Errc::io;
  return fail(code, "metadata database: {}", status.ToString());
}

}  // namespace ckptfs::kv
