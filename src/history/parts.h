#pragma once

#include <set>

#include "ckptfs/history/history.h"
#include "file_states.h"
#include "pairing.h"
#include "views.h"
#include "writer_table.h"

namespace ckptfs::history {

// What the pieces of history share.
struct Parts {
  Parts(fs::Volume& volume, Settings given)
      : settings(std::move(given)),
        engine(volume.records()),
        peers(volume.peers()),
        store(volume.store()),
        live(volume.filesystem()),
        files(store),
        views(engine),
        writers(*settings.processes),
        pairing(engine, store, peers) {
    if (peers == nullptr) return;
    enrolment = peers->enrol([this](kv::Holds& holds) {
      if (readers > 0) holds.add(kv::Table::tree, TreeId());
      for (const InodeId id : writers.written_by_the_living()) holds.add(kv::Table::writers, id);
    });
  }

  const Settings settings;
  kv::Engine& engine;
  kv::Peers* const peers;  // Null unless other mounts share the tree.
  store::Store& store;
  fs::LiveFilesystem& live;
  FileStates files;
  Views views;
  WriterTable writers;
  Pairing pairing;
  std::function<void()> wake = [] {};

  std::atomic<int> readers = 0;
  Progress background;  // Cancelled on closing.

  Mutex mutex;
  // Directories to heal once they are quiet and these processes are gone; true for all below too.
  struct Watch {
    bool recursive = false;
    std::set<pid_t> awaited;
    std::optional<Timestamp> busy_at;  // When a version was cut before it had settled.
    Deadline ask_again;                // After writers on other mounts.
  };
  std::map<InodeId, Watch> watched GUARDED_BY(mutex);

  kv::Peers::Enrolment enrolment;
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
