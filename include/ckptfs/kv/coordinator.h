#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <unordered_set>
#include <vector>

#include "ckptfs/base/background_task.h"
#include "ckptfs/base/hash.h"
#include "ckptfs/base/ids.h"
#include "ckptfs/kv/tables.h"

namespace ckptfs::kv {

// The records that mounts have pinned in memory. May report some that nobody pins; never misses
// one.
class PinSet {
 public:
  template <class Tag>
  void add(Table table, Id<Tag> id) {
    tokens.insert(token_of(table, id.value));
  }
  void add(Table table, const Digest& digest) {
    tokens.insert(token_of(table, WireReader(text_of(digest.bytes)).fixed64()));
  }
  template <class Tag>
  bool has(Table table, Id<Tag> id) const {
    return tokens.contains(token_of(table, id.value));
  }
  // `key` may be of any table whose keys begin with the record's id or digest.
  bool has_record_of(Table table, std::string_view key) const {
    return tokens.contains(token_of(table, fields_of(key).fixed64()));
  }

  static Table table_of(uint64_t token) { return static_cast<Table>(token & 0xff); }

  std::unordered_set<uint64_t> tokens;

 private:
  static uint64_t token_of(Table table, uint64_t number) {
    return number << 8 | static_cast<uint8_t>(table);
  }
};

// How a mount agrees with the others on its store about what may be freed, and who does that. This
// base class is a mount that has the store to itself. Thread-safe.
//
// A record that nothing refers to has an "unused" key. Pins cannot see other machines, so:
//  - a collector passes such keys to filter_unpinned(), and frees those that are still marked;
//  - a user pins the record, calls protect() on its key, and only then reads the record.
class Coordinator {
 public:
  using PinSource = std::function<void(PinSet&)>;
  using Registration = std::shared_ptr<const void>;

  virtual ~Coordinator() = default;

  // Fails once this mount is evicted, or the database has gone back. Its pins protect nothing then.
  virtual Status check() const { return {}; }
  // Call it on finding that a pinned record is gone. check() fails from then on.
  virtual void note_lost_record() {}

  virtual uint64_t own_id() const { return 0; }
  // Whether the mount with this id still has its lease. Once false, always false.
  virtual Result<bool> is_member(uint64_t /*id*/) { return false; }
  virtual Result<bool> is_alone() { return true; }
  // Whether this is the one mount that does the background work.
  virtual bool leads() const { return true; }
  // A counter that grows whenever this mount sees that another has left.
  virtual uint64_t departures() const { return 0; }
  // Other mounts send no notifications, so these say how often to poll for their changes, and how
  // often to look for their garbage.
  virtual std::chrono::milliseconds poll_interval() const { return kNever; }
  virtual std::chrono::milliseconds chore_interval() const { return kNever; }

  // Reports the source's pins to other mounts while the registration lives. It must not block.
  virtual Registration register_pins(const PinSource& /*source*/) { return nullptr; }
  // The other mounts' pins, and possibly this mount's, as of some moment after the call began.
  // Waits until each mount has answered or is evicted.
  virtual Result<PinSet> gather_pins(const Cancellation& /*cancellation*/) { return PinSet(); }

  // Marks the unused keys for removal, and returns those whose records no other mount has pinned.
  virtual Result<std::vector<Row>> filter_unpinned(std::vector<Row> unused, Table /*records*/,
                                                   const Cancellation& /*cancellation*/) {
    return unused;
  }
  // Unmarks an unused key, if it exists.
  virtual Status protect(const std::string& /*unused_key*/) { return {}; }
  // Whether a pinned record, which was just seen to be unused, is safe even without protect().
  virtual Result<bool> is_protected(const std::string& /*unused_key*/) { return true; }
};

// For a row from filter_unpinned(). An unused key's value is its mark, or empty if unmarked.
inline Result<bool> is_still_marked(Transaction& transaction, const Row& unused) {
  return TRY(transaction.get(unused.key)) == unused.value;
}

}  // namespace ckptfs::kv
