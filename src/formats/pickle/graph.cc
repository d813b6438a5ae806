#include "graph.h"

namespace ckptfs::formats::pickle {
namespace {

// A text's number is its offset, then its size in this many bits.
constexpr int kSizeBits = 10;
static_assert(kMaxTextSize < 1 << kSizeBits);

}  // namespace

Value Graph::add_text(Kind kind, std::string_view text) {
  if (text.size() > kMaxTextSize) return {};
  full_ |= texts_.size() + text.size() > kMaxTotalTextSize;
  if (full_) return {};
  const auto place = static_cast<int64_t>(texts_.size() << kSizeBits | text.size());
  texts_ += text;
  return {kind, place};
}

Value Graph::add_object(Kind kind) {
  full_ |= objects_.size() == kMaxObjects;
  if (full_) return {};
  objects_.emplace_back();
  return {kind, std::ssize(objects_) - 1};
}

void Graph::link(Value object, Role role, Value target) {
  full_ |= links_.size() == kMaxLinks;
  if (full_ || !object.is_object()) return;
  links_.push_back({.target = target, .role = role});
  Object& owner = objects_[object.number()];
  const auto number = static_cast<uint32_t>(links_.size());
  (owner.last == 0 ? owner.first : links_[owner.last - 1].next) = number;
  owner.last = number;
}

std::string_view Graph::text(Value value) const {
  if (value.kind() != Kind::text && value.kind() != Kind::global) return {};
  return std::string_view(texts_).substr(value.number() >> kSizeBits,
                                         value.number() % (1 << kSizeBits));
}

const Link* Graph::first(Value object) const {
  return object.is_object() ? link_at(objects_[object.number()].first) : nullptr;
}

Value Graph::at(Value object, size_t index) const {
  const Link* found = first(object);
  for (; found != nullptr && index > 0; --index) found = next(*found);
  return found != nullptr ? found->target : Value{};
}

}  // namespace ckptfs::formats::pickle
