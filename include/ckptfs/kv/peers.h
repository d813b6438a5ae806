#pragma once

#include <chrono>
#include <unordered_set>

#include "ckptfs/base/ids.h"
#include "ckptfs/base/progress.h"
#include "ckptfs/kv/tables.h"

namespace ckptfs::kv {

// What mounts hold in memory, and so must not be taken from them. It may seem to have more.
class PinSet {
 public:
  template <class Tag>
  void add(Table table, Id<Tag> id) {
    tokens.insert(token_of(table, id.value));
  }
  void add(Table table, const Digest& digest) { tokens.insert(token_of(table, number_of(digest))); }

  template <class Tag>
  bool has(Table table, Id<Tag> id) const {
    return tokens.contains(token_of(table, id.value));
  }
  bool has(Table table, const Digest& digest) const {
    return tokens.contains(token_of(table, number_of(digest)));
  }

  static Table table_of(uint64_t token) { return static_cast<Table>(token & 0xff); }

  std::unordered_set<uint64_t> tokens;

 private:
  static uint64_t token_of(Table table, uint64_t number) {
    return number << 8 | static_cast<uint8_t>(table);
  }
  static uint64_t number_of(const Digest& digest) {
    return WireReader(text_of(digest.bytes)).fixed64();
  }
};

// The mounts that share an engine, as one of them sees it. Thread-safe.
class Peers {
 public:
  using Holder = std::function<void(PinSet&)>;
  using Registration = std::shared_ptr<const void>;

  virtual ~Peers() = default;

  // Fails while this mount is evicted. What it holds then is not safe.
  virtual Status check() const = 0;
  virtual uint64_t own_id() const = 0;

  // Once false, for good.
  virtual Result<bool> is_member(uint64_t id) = 0;
  virtual Result<bool> is_alone() = 0;

  // Whether this is the one mount that does the background work.
  virtual bool leads() const = 0;

  // Grows whenever this mount sees that another has gone.
  virtual uint64_t departures() const = 0;

  // How often to look for what others have changed, and for what they have let go.
  virtual std::chrono::milliseconds poll_interval() const = 0;
  virtual std::chrono::milliseconds chore_interval() const = 0;

  // The holder answers for its part of this mount, until the registration is gone. It must not
  // wait.
  virtual Registration enrol(Holder holder) = 0;

  // What each mount held at some moment after this was called. Waits for every one to answer or be
  // evicted.
  virtual Result<PinSet> gather_pins(const Progress& progress) = 0;
};

// A record that nothing refers to has a mark, a key with an empty value. Where mounts share it:
//  - a collector condemns the mark, calls the roll, and frees the record if nobody holds it and the
//    mark is still as it left it;
//  - a user holds the record, pardons the mark, and only then reads the record.

// Gives the marks their values. Those that have gone meanwhile are left out.
Result<std::vector<Row>> mark_for_removal(Engine& engine, std::vector<Row> marks);
Result<bool> is_still_marked(Transaction& transaction, const Row& mark);
Status unmark(Engine& engine, const std::string& mark);

}  // namespace ckptfs::kv
