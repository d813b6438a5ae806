#pragma once

#include <functional>
#include <memory>
#include <string>

#include "ckptfs/base/progress.h"

namespace ckptfs::volume {
class Volume;
}

namespace ckptfs::mirror {

// Where a store's folder remembers what it has seen in each plain directory.
std::string visits_in(const std::string& store);

enum class Ending {
  success,
  failure,  // Its saves are still good if those who wrote them have exited with 0.
  cut_off,  // It was told to stop, which may cut a save short whatever the exit code.
};

// Keeps a store up to date with a plain directory in which a job works. It removes nothing from the
// directory. docs/internals/mirror.md has the rules. Call the steps in order, one at a time.
class Mirror {
 public:
  // For people. It may be called from another thread.
  using Tell = std::function<void(std::string_view message)>;

  // The volume must have its background work, and outlive this. `directory` is free of links.
  Mirror(volume::Volume& volume, std::string directory, Tell tell);
  ~Mirror();

  // Takes in what the directory holds and the store has never had. Returns how many files that is.
  Result<uint64_t> take_in_leftovers();
  // Sets aside the files that the store has replaced or removed, and fetches what a job needs.
  Status fetch();
  // From now on, each save is taken in once it is finished.
  Status start();
  // Takes in the rest. Fails, with the first cause, if something that should be stored is not.
  Status finish(Ending ending);

  // These are thread-safe. The first grows whenever the job writes tensors.
  uint64_t saves_seen() const;
  bool has_open_tensors() const;
  Progress& progress();

 private:
  class State;

  const std::unique_ptr<State> state_;
};

}  // namespace ckptfs::mirror
