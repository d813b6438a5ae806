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
        engine(volume.queue()),
        store(volume.store()),
        live(volume.filesystem()),
        files(store),
        views(engine),
        writers(*settings.processes),
        pairing(engine, store) {}

  const Settings settings;
  kv::Engine& engine;
  store::Store& store;
  fs::LiveFilesystem& live;
  FileStates files;
  Views views;
  WriterTable writers;
  Pairing pairing;
  std::function<void()> wake = [] {};

  std::atomic<int> readers = 0;

  Mutex mutex;
  // Directories to heal once they are quiet and these processes are gone; true for all below too.
  struct Watch {
    bool recursive = false;
    std::set<pid_t> awaited;
    std::optional<Timestamp> busy_at;  // When a version was cut before it had settled.
  };
  std::map<InodeId, Watch> watched GUARDED_BY(mutex);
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
