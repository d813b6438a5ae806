#pragma once

#include "ckptfs/base/wire.h"
#include "ckptfs/kv/buffered_transaction.h"

// A transaction's writes as the end of a record, in the spool and in the backup.
namespace ckptfs::kv {

inline void append_writes(WireWriter& out, const Writes& writes) {
  for (const auto& [key, value] : writes) {
    out.text(key).byte(value ? 1 : 0);
    if (value) out.text(*value);
  }
}

inline Writes read_writes(WireReader& in) {
  Writes writes;
  while (in.ok() && !in.finished()) {
    std::optional<std::string>& value = writes[std::string(in.text())];
    if (in.byte() != 0) value = in.text();
  }
  return writes;
}

}  // namespace ckptfs::kv
