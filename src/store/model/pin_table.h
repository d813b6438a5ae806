#pragma once

#include <functional>
#include <memory>
#include <unordered_map>

#include "ckptfs/base/hash.h"
#include "ckptfs/base/ids.h"
#include "ckptfs/base/mutex.h"

namespace ckptfs::store {

// The pin is held until the last copy is destroyed.
using Pin = std::shared_ptr<const void>;

// Keeps users and the collector apart. A user pins a key and then reads its record; the collector
// claims a key and then removes its record. Thread-safe; must outlive its pins.
template <class Key>
class PinTable {
 public:
  // `on_wanted_free` is called when a key that could not be claimed loses its last pin.
  explicit PinTable(std::function<void()> on_wanted_free)
      : on_wanted_free_(std::move(on_wanted_free)) {}

  // Waits while the key is claimed.
  Pin pin(const Key& key) {
    Lock lock(mutex_);
    while (states_[key].claimed) unclaimed_.wait(mutex_);
    ++states_[key].holders;
    return hold(key);
  }

  // Null if the key is pinned or claimed.
  Pin try_claim(const Key& key) {
    Lock lock(mutex_);
    State& state = states_[key];
    if (state.holders > 0) {
      state.wanted = true;
      return nullptr;
    }
    state = {.holders = 1, .claimed = true};
    return hold(key);
  }

  void for_each(const std::function<void(const Key&)>& visit) {
    Lock lock(mutex_);
    for (const auto& [key, state] : states_) {
      if (!state.claimed) visit(key);
    }
  }

  bool is_pinned(const Key& key) {
    Lock lock(mutex_);
    return states_.contains(key);
  }

 private:
  struct State {
    size_t holders = 0;
    bool claimed = false;
    bool wanted = false;
  };

  Pin hold(const Key& key) {
    return Pin(this, [key](PinTable* table) { table->let_go(key); });
  }

  void let_go(const Key& key) {
    State last;
    {
      Lock lock(mutex_);
      const auto found = states_.find(key);
      if (--found->second.holders > 0) return;
      last = found->second;
      states_.erase(found);
    }
    if (last.claimed) unclaimed_.notify_all();
    if (last.wanted) on_wanted_free_();
  }

  const std::function<void()> on_wanted_free_;
  Mutex mutex_;
  Condition unclaimed_;
  std::unordered_map<Key, State> states_ GUARDED_BY(mutex_);
};

struct Pins {
  explicit Pins(const std::function<void()>& on_wanted_free)
      : chunks(on_wanted_free), contents(on_wanted_free) {}

  PinTable<Digest> chunks;
  PinTable<ContentId> contents;
};

}  // namespace ckptfs::store
