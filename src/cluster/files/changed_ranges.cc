#include "changed_ranges.h"

#include <algorithm>

#include "ckptfs/base/wire.h"

namespace ckptfs::cluster {

void ChangedRanges::Changes::write(uint64_t from, uint64_t to) {
  reach = std::max(reach, to);
  auto next = written.lower_bound(from);
  if (next != written.begin() && std::prev(next)->second >= from) from = (--next)->first;
  for (; next != written.end() && next->first <= to; next = written.erase(next)) {
    to = std::max(to, next->second);
  }
  written.emplace_hint(next, from, to);
}

void ChangedRanges::Changes::shrink(uint64_t size) {
  shrunk_to = std::min(size, shrunk_to.value_or(size));
  reach = size;
  written.erase(written.lower_bound(size), written.end());
  if (!written.empty()) written.rbegin()->second = std::min(written.rbegin()->second, size);
}

void ChangedRanges::Changes::add(const Changes& later) {
  if (later.shrunk_to) shrink(*later.shrunk_to);
  for (const auto& [from, to] : later.written) write(from, to);
  reach = std::max(reach, later.reach);
  placed = placed || later.placed;
}

Status ChangedRanges::note_write(uint64_t from, uint64_t to, bool appends) {
  if (from >= to) return {};
  if (recent_.written.size() >= kMaxRanges) {
    return fail(Errc::io, "a shared file takes {} scattered writes between two fsyncs", kMaxRanges);
  }
  recent_.write(from, to);
  recent_.placed = recent_.placed || !appends;
  return {};
}

void ChangedRanges::note_resize(uint64_t old_size, uint64_t size) {
  if (size < old_size) recent_.shrink(size);
  recent_.reach = std::max(recent_.reach, size);
  recent_.placed = recent_.placed || size > 0;
}

void ChangedRanges::note_seal(uint64_t size) {
  sealed_.add(std::exchange(recent_, {}));
  sealed_size_ = size;
}

std::string ChangedRanges::encode() const {
  WireWriter out;
  out.varint(base_size_).varint(sealed_size_);
  for (const Changes* changes : {&sealed_, &recent_}) {
    out.varint(changes->shrunk_to ? *changes->shrunk_to + 1 : 0).varint(changes->reach);
    out.byte(changes->placed ? 1 : 0).varint(changes->written.size());
    for (const auto& [from, to] : changes->written) out.varint(from).varint(to);
  }
  return out.take();
}

Result<ChangedRanges> ChangedRanges::decode(std::string_view bytes) {
  WireReader in(bytes);
  ChangedRanges ranges(in.varint());
  ranges.sealed_size_ = in.varint();
  for (Changes* changes : {&ranges.sealed_, &ranges.recent_}) {
    if (const uint64_t shrunk = in.varint(); shrunk > 0) changes->shrunk_to = shrunk - 1;
    changes->reach = in.varint();
    changes->placed = in.byte() != 0;
    for (uint64_t left = in.varint(); left > 0 && in.ok(); --left) {
      const uint64_t from = in.varint();
      changes->written[from] = in.varint();
    }
  }
  if (!in.finished()) return fail(Errc::corrupt, "the ranges that it changed are damaged");
  return ranges;
}

void ChangedRanges::note_commit() {
  sealed_ = {};
  base_size_ = sealed_size_;
}

store::Overlay ChangedRanges::rebase(uint64_t their_size, uint64_t own_size) {
  Changes all = std::exchange(sealed_, {});
  all.add(std::exchange(recent_, {}));
  const uint64_t old_base_size = std::exchange(base_size_, their_size);
  sealed_size_ = their_size;
  store::Overlay overlay{.size = std::max(their_size, all.reach)};

  // A pending truncation to zero was already applied by the other mount when it announced.
  const bool truncated = all.shrunk_to == 0;
  if (!all.placed) {
    const uint64_t from = truncated ? 0 : old_base_size;
    if (from < own_size) overlay.moves = {{from, own_size, their_size}};
    overlay.size = their_size + own_size - from;
    if (overlay.size > their_size) recent_.write(their_size, overlay.size);
    return overlay;
  }
  if (truncated) all.shrunk_to.reset();
  if (all.shrunk_to) {
    overlay.hole = {*all.shrunk_to, old_base_size};
    if (their_size <= old_base_size) overlay.size = all.reach;
    if (their_size > old_base_size) {
      // The other mount has extended the file, so our truncation becomes a hole.
      if (overlay.hole.from < overlay.hole.to) all.write(overlay.hole.from, overlay.hole.to);
      all.shrunk_to.reset();
    }
  }
  for (const auto& [from, to] : all.written) overlay.moves.push_back({from, to, from});
  recent_ = std::move(all);
  return overlay;
}

}  // namespace ckptfs::cluster
