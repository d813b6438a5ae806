#pragma once

#include "ckptfs/history/history.h"
#include "ckptfs/history/pairing.h"
#include "ckptfs/history/views.h"

namespace ckptfs::history {

// What the pieces of history share.
struct Parts {
  Parts(fs::Volume& volume, Settings given)
      : settings(std::move(given)),
        engine(volume.records()),
        peers(volume.peers()),
        store(volume.store()),
        live(volume.filesystem()),
        views(engine),
        pairing(engine, store, peers) {
    if (peers == nullptr) return;
    registration = peers->enrol([this](kv::PinSet& holds) {
      if (readers > 0) holds.add(kv::Table::tree, TreeId());
    });
  }

  const Settings settings;
  kv::Engine& engine;
  kv::Peers* const peers;  // Null unless other mounts share the tree.
  store::Store& store;
  fs::LiveFilesystem& live;
  Views views;
  Pairing pairing;
  std::function<void()> wake = [] {};

  std::atomic<int> readers = 0;
  Progress background;  // Cancelled on closing.

  kv::Peers::Registration registration;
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
