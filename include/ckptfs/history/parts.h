#pragma once

#include "checkpoints/deltas/pairing.h"
#include "ckptfs/history/history.h"
#include "history/view/views.h"

namespace ckptfs::history {

// What the pieces of history share.
struct Parts {
  Parts(const Backing& backing, Settings given, std::function<void()> wake_history)
      : settings(std::move(given)),
        engine(backing.engine),
        coordinator(backing.coordinator),
        store(backing.store),
        live(backing.live),
        views(engine),
        pairing(engine, store, coordinator),
        wake(std::move(wake_history)),
        registration(coordinator.register_pins([this](kv::PinSet& pins) {
          if (readers > 0) pins.add(kv::Table::tree, TreeId());
        })) {}

  const Settings settings;
  kv::Engine& engine;
  kv::Coordinator& coordinator;
  store::Store& store;
  fs::LiveFilesystem& live;
  Views views;
  Pairing pairing;
  const std::function<void()> wake;

  std::atomic<int> readers = 0;

  kv::Coordinator::Registration registration;
};

// While one exists no tree is freed, so a version that it has found stays whole even if dropped.
class Reading {
 public:
  explicit Reading(Parts& parts) : parts_(parts) { ++parts_.readers; }
  ~Reading() { --parts_.readers; }
  Reading(const Reading&) = delete;
  Reading& operator=(const Reading&) = delete;

 private:
  Parts& parts_;
};

}  // namespace ckptfs::history
