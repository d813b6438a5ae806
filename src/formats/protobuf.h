#pragma once

#include "ckptfs/base/wire.h"

namespace ckptfs::formats {

// Calls `visit(field, number)` for each varint field of a message, and `visit_bytes(field, bytes)`
// for each counted one. False if the message is malformed.
template <class Visit, class VisitBytes>
bool for_each_field(std::string_view message, Visit visit, VisitBytes visit_bytes) {
  enum WireType { kVarint = 0, kFixed64 = 1, kCounted = 2, kFixed32 = 5 };
  WireReader in(message);
  while (in.ok() && !in.finished()) {
    const uint64_t tag = in.varint();
    switch (tag & 7) {
      case kVarint: visit(tag >> 3, in.varint()); break;
      case kFixed64: in.raw(8); break;
      case kCounted: visit_bytes(tag >> 3, in.text()); break;
      case kFixed32: in.raw(4); break;
      default: return false;
    }
  }
  return in.ok();
}

template <class Visit>
bool for_each_varint_field(std::string_view message, Visit visit) {
  return for_each_field(message, visit, [](uint64_t, std::string_view) {});
}

}  // namespace ckptfs::formats
