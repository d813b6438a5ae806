#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ckptfs/base/result.h"

namespace ckptfs::kv {

struct Row {
  std::string key;
  std::string value;

  bool operator==(const Row&) const = default;
};

// Keys from `begin` up to but not including `end`, compared as bytes.
struct Range {
  std::string begin;
  std::string end;

  static Range with_prefix(std::string prefix);
  void start_after(const std::string& key) { begin = key + '\0'; }
};

// Every record's key is in this range.
inline Range all_keys() { return {"", "\xff"}; }

class Reader {
 public:
  virtual ~Reader() = default;

  virtual Result<std::optional<std::string>> get(std::string_view key) = 0;

  // In key order. Fewer than `limit` entries means that the range holds no more.
  virtual Result<std::vector<Row>> scan(const Range& range, size_t limit) = 0;

  // A hint that these keys are about to be read, so that they can be fetched in one batch.
  virtual void expect(const std::vector<std::string>& /*keys*/) {}
};

// Something outside the engine that has to be durable before a transaction may be. Thread-safe.
class Token {
 public:
  virtual ~Token() = default;

  virtual bool ready() = 0;  // Whether wait() would succeed at once.
  virtual Status wait() = 0;
  virtual void hurry() = 0;  // Someone is waiting: do not delay for the sake of batching.
  // Waits until a later process could find it by its number, even if this one is killed.
  virtual Status keep() { return wait(); }
  virtual uint64_t number() const { return 0; }
};

// Sees its own writes. It commits only if everything it read is still current. An attempt that is
// going to be retried may see an inconsistent state.
class Transaction : public Reader {
 public:
  virtual void put(std::string key, std::string value) = 0;
  virtual void remove(std::string key) = 0;

  // The token is held until the transaction is durable.
  virtual void depend_on(std::shared_ptr<Token> token) = 0;

  // A number that this counter has never given for a transaction that committed.
  virtual Result<uint64_t> new_id(std::string_view counter);
};

// Ordered keys in transactions. Thread-safe.
class Engine : public Reader {
 public:
  using Body = std::function<Status(Transaction&)>;

  // Commits all of the body's writes, or none if it fails. The body may run more than once, so it
  // must have no other effect that cannot be repeated. The writes are visible on return.
  virtual Status transact(const Body& body) = 0;

  // Waits until every transaction that has returned is durable.
  virtual Status sync() = 0;
  // Waits until every transaction that has returned would survive the death of this process.
  virtual Status keep() { return {}; }

  // Durably reserves about `count` numbers of a counter, which no other call ever gets.
  struct Ids {
    uint64_t first = 0;
    uint64_t last = 0;
  };
  virtual Result<Ids> reserve_ids(std::string_view counter, uint64_t count);
};

// A dry run: runs the body against `reader` and discards its writes. Blocks no transaction.
Status simulate(Reader& reader, const Engine::Body& body);

// A record that is one varint. Zero if it is absent.
Result<uint64_t> read_number(Reader& reader, const std::string& key);

// Visits a range of any size, a bounded batch at a time.
Status for_each(Reader& reader, Range range, const std::function<Status(const Row&)>& visit);

}  // namespace ckptfs::kv
