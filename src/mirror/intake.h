#pragma once

#include "first_saves.h"
#include "unfetched.h"

namespace ckptfs::mirror {

// Carries changes from a plain tree into the store.
class Intake {
 public:
  // `meanwhile` is called often during a copy, and may wait.
  Intake(volume::Volume& volume, const PlainTree& tree, Changes& changes, Progress& progress,
         Tell tell, std::function<void()> meanwhile)
      : volume_(volume),
        tree_(tree),
        changes_(changes),
        progress_(progress),
        meanwhile_(std::move(meanwhile)),
        copier_(volume, tree, ""),
        unfetched_(volume, copier_, changes, std::move(tell)),
        first_saves_(volume, copier_, changes) {}

  // Takes in what is due, if it is time to look.
  Status take_due();
  // Takes in all that may be. What is withheld, or has a problem, stays pending.
  Status take_all(Stage stage);
  // Call it once the job's end has settled the states of its saves.
  Status review_last_saves() { return refresh_saves(Stage::succeeded); }

 private:
  struct Staged {
    Descriptor file;
    store::ContentPtr content;
    std::optional<fs::Inode> grows;  // The stored log that the file continues.
    bool has_new_bytes = false;
  };

  // These return whether they got anything done.
  Result<bool> pass(Stage stage);
  Result<bool> take(const Batch& batch);
  Result<bool> apply(const Step& step, const Staged& staged);

  Status refresh_saves(Stage stage);
  Status open(const Step& step, Staged& staged);
  Status read(const Step& step, Staged& staged);
  Status mark_partial_saves(const std::string& next_file);
  Status note_done(const Step& step);
  void note_failure(const Batch& batch, const Error& error);

  volume::Volume& volume_;
  const PlainTree& tree_;
  Changes& changes_;
  Progress& progress_;
  const std::function<void()> meanwhile_;
  Copier copier_;
  Unfetched unfetched_;
  FirstSaves first_saves_;
  StoredSaves saves_;
  bool has_a_new_save_ = false;  // Its state is yet to be seen.
  Deadline saves_good_until_;
  Deadline next_pass_;
};

}  // namespace ckptfs::mirror
