#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>

namespace ckptfs::formats::pickle {

// Enough for kMaxTensors of torch, at 8 objects and 21 links each.
constexpr size_t kMaxObjects = 9 << 16;
constexpr size_t kMaxLinks = 3 << 19;
constexpr size_t kMaxTextSize = 512;
constexpr size_t kMaxTotalTextSize = 8 << 20;

enum class Kind : uint8_t {
  opaque,  // None, a bool, a float, bytes, a huge integer or a long string.
  integer,
  text,
  global,  // Its text is "module.name".
  // The rest are objects: they have links, and may be shared or form cycles.
  tuple,
  collection,  // A list, a set or a dict.
  instance,    // What a call would have returned.
  persistent,  // Its one item is the id.
};

enum class Role : uint8_t { item, key, value, callee, arguments, state };

// One word, since a graph holds millions.
class Value {
 public:
  Value() = default;
  Value(Kind kind, int64_t number) : bits_(number << 8 | static_cast<uint8_t>(kind)) {}

  Kind kind() const { return static_cast<Kind>(bits_ & 0xff); }
  bool is_object() const { return kind() >= Kind::tuple; }

  // 56 bits: an integer's value, an object's index, or where a text is.
  int64_t number() const { return bits_ >> 8; }

 private:
  int64_t bits_ = 0;
};

struct Link {
  Value target;
  uint32_t next = 0;
  Role role = Role::item;
};

// The shape of what a pickle would build. Additions beyond a bound are dropped and set full().
class Graph {
 public:
  Value add_text(Kind kind, std::string_view text);
  Value add_object(Kind kind);
  void link(Value object, Role role, Value target);  // Ignores a non-object.
  bool full() const { return full_; }

  std::string_view text(Value value) const;  // Empty unless it is a text or a global.
  size_t object_count() const { return objects_.size(); }

  // An object's links, in the order in which they were made; null after the last.
  const Link* first(Value object) const;
  const Link* next(const Link& link) const { return link_at(link.next); }

  // The target of an object's link number `index`; opaque if there is none.
  Value at(Value object, size_t index) const;

 private:
  // Links are numbered from 1.
  struct Object {
    uint32_t first = 0;
    uint32_t last = 0;
  };

  const Link* link_at(uint32_t number) const { return number == 0 ? nullptr : &links_[number - 1]; }

  // Deques, because a growing vector needs up to three times its size.
  std::deque<Object> objects_;
  std::deque<Link> links_;
  std::string texts_;
  bool full_ = false;
};

}  // namespace ckptfs::formats::pickle
