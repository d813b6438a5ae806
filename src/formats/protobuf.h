#pragma once

#include "ckptfs/base/wire.h"

namespace ckptfs::formats {

// Calls `visit(field, number)` for each varint field of a message, and passes over the others.
// False if the message is malformed.
template <class Visit>
bool for_each_varint_field(std::string_view message, Visit visit) {
  enum WireType { kVarint = 0, kFixed64 = 1, kCounted = 2, kFixed32 = 5 };
  WireReader in(message);
  while (in.ok() && !in.finished()) {
    const uint64_t tag = in.varint();
    switch (tag & 7) {
      case kVarint: visit(tag >> 3, in.varint()); break;
      case kFixed64: in.raw(8); break;
      case kCounted: in.text(); break;
      case kFixed32: in.raw(4); break;
      default: return false;
    }
  }
  return in.ok();
}

}  // namespace ckptfs::formats
