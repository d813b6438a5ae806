#include "open_handles.h"

#include "ckptfs/base/log.h"

namespace ckptfs::fuse {
namespace {

std::string key_of(uint64_t number) { return Handover::key(Handover::Table::handle, number); }

}  // namespace

Status OpenHandles::reopen(fs::Filesystem& filesystem, bool all) {
  const auto is_untouched = [&](const OpenHandle& open) {
    if (open.writable || handover_.inherited(Handover::key(Handover::Table::file, open.id.value)))
      return false;
    const Result<fs::Attributes> now = filesystem.attributes(open.id);
    return now && now->content == open.stamp.first;
  };
  for (const auto& [number, record] : handover_.inherited(Handover::Table::handle)) {
    WireReader in(record);
    OpenHandle open{number, {in.varint()}, {{in.varint()}, {}}, in.byte() != 0, in.byte() != 0};
    if (!in.finished()) return fail(Errc::corrupt, "the record of handle {} is damaged", number);
    auto handle = all || is_untouched(open)
                      ? filesystem.reopen(number, open.id, open.stamp.first, open.writable)
                      : fail(Errc::io, "this mount has had to join its store anew");
    if (handle.is(Errc::unavailable)) return Failure(handle.error());
    if (handle) {
      open.handle = std::move(*handle);
    } else {
      log::error("cannot reopen inode {}: {}", open.id.value, handle.error().message);
      handover_.remove(key_of(number));
    }
    Lock lock(mutex_);
    insert(std::move(open)).use->may_have_pages = true;
  }
  return {};
}

OpenHandle& OpenHandles::insert(OpenHandle handle) {
  std::shared_ptr<FileUse>& use = uses_[handle.id];
  if (!use) use = std::make_shared<FileUse>();
  ++(handle.direct ? use->direct : use->cached);
  if (!handle.direct) use->may_have_pages = true;
  handle.use = use;
  const uint64_t number = handle.number;
  return handles_[number] = std::move(handle);
}

OpenHandle& OpenHandles::add(OpenHandle handle) {
  Lock lock(mutex_);
  const auto use = uses_.find(handle.id);
  handle.direct = handle.direct && (use == uses_.end() || use->second->cached == 0);
  WireWriter out;
  out.varint(handle.id.value).varint(handle.stamp.first.value);
  handover_.put(key_of(handle.number),
                out.byte(handle.writable ? 1 : 0).byte(handle.direct ? 1 : 0).take());
  return insert(std::move(handle));
}

OpenHandle* OpenHandles::find(uint64_t number) {
  Lock lock(mutex_);
  const auto found = handles_.find(number);
  return found == handles_.end() ? nullptr : &found->second;
}

void OpenHandles::remove(OpenHandle& handle) {
  handover_.remove(key_of(handle.number));
  const std::unique_ptr<fs::Handle> closed =
      std::move(handle.handle);  // Destroyed after unlocking.
  Lock lock(mutex_);
  FileUse& use = *handle.use;
  --(handle.direct ? use.direct : use.cached);
  if (use.direct + use.cached == 0) uses_.erase(handle.id);
  handles_.erase(uint64_t{handle.number});
}

void OpenHandles::clear() {
  // First, or a successor would let a writer go on in a file that has been put back.
  handover_.remove(key_of(0), key_of(UINT64_MAX));
  std::unordered_map<uint64_t, OpenHandle> closed;
  Lock lock(mutex_);
  closed.swap(handles_);
}

void OpenHandles::note_pages_of(const OpenHandle& released) {
  Lock lock(mutex_);
  if (stamps_.size() >= kMaxStamps) stamps_.clear();
  stamps_[released.id] = released.stamp;
}

bool OpenHandles::are_pages_current(const OpenHandle& opened) const {
  Lock lock(mutex_);
  const auto stamp = stamps_.find(opened.id);
  return stamp != stamps_.end() && stamp->second == opened.stamp;
}

}  // namespace ckptfs::fuse
