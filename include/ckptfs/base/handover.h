#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "ckptfs/base/mutex.h"
#include "ckptfs/base/result.h"
#include "ckptfs/base/wire.h"

namespace ckptfs {

// What a daemon keeps up to date for its successor, since it may be killed at any moment: a table
// in memory that the supervisor holds too. Each change is atomic. Thread-safe.
class Handover {
 public:
  // Of these records, the request slots and the supervisor's messages. A restart hands over only to
  // a program that reads it.
  static constexpr uint64_t kVersion = 1;

  // The first byte of every key. docs/internals/restarts.md describes each.
  enum class Table : uint8_t {
    connection = 'c',
    handle = 'h',
    held_reply = 'r',
    process = 'p',
    view = 'v',
    hold = 'H',
    watch = 'W',
    notices = 'n',
    writing_handle = 'w',
    file = 'f',
    file_base = 'b',
    file_edit = 'e',
    salt = 's',
    member = 'm',
  };
  using Records = std::map<std::string, std::string, std::less<>>;

  static std::string key(Table table, uint64_t number = 0) {
    return WireWriter().byte(static_cast<uint8_t>(table)).fixed64(number).take();
  }

  // Keeps nothing: for a store that no supervisor watches.
  static Handover& none();
  // `memory` is a memfd, which is empty for a mount's first daemon. The caller keeps it open.
  static Result<std::unique_ptr<Handover>> open(int memory, bool is_successor);

  bool is_kept() const { return memory_ >= 0; }
  bool is_successor() const { return is_successor_; }

  void put(std::string_view key, std::string_view value);
  void remove(std::string_view key) { remove(key, std::string(key) + '\0'); }
  void remove(std::string_view begin, std::string_view end);

  // What the predecessor left. Call forget_inherited() before the first request is served.
  std::optional<std::string_view> inherited(std::string_view key) const;
  // Each record with the number in its key, in order.
  std::vector<std::pair<uint64_t, std::string_view>> inherited(Table table) const;
  const Records& all_inherited() const { return inherited_; }
  void forget_inherited() { inherited_.clear(); }

 private:
  Handover(int memory, bool is_successor) : memory_(memory), is_successor_(is_successor) {}

  void append(std::string_view change);
  Result<Records> load() REQUIRES(mutex_);
  Status rewrite(const Records& records) REQUIRES(mutex_);
  Status write(uint64_t offset, std::string_view bytes) const;

  const int memory_;
  const bool is_successor_;
  Records inherited_;

  Mutex mutex_;
  // The log of changes lies between these offsets, and is rewritten when its end reaches the third.
  uint64_t begin_ GUARDED_BY(mutex_) = 0;
  uint64_t end_ GUARDED_BY(mutex_) = 0;
  uint64_t rewrite_at_ GUARDED_BY(mutex_) = 0;
  bool broken_ GUARDED_BY(mutex_) = false;
};

}  // namespace ckptfs
