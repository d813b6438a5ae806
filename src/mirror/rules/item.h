#pragma once

#include "mirror/changes.h"
#include "mirror/stored_saves.h"

// What the rules for taking changes in are given, and what they answer.
namespace ckptfs::mirror {

// How long a file that is open, torn or temporary may lie untouched before it is taken as it is.
constexpr std::chrono::seconds kPatience{120};

// A process that has raised an exception, which closes its files, ends within this time.
constexpr std::chrono::seconds kSlowExit{10};

enum class Stage {
  running,
  succeeded,  // The job has exited with 0.
  failed,
  // The next two are for what the directory holds before a job starts.
  abandoned,  // By a job whose end nobody saw.
  found,
};

inline bool is_cut_off(Stage stage) { return stage == Stage::failed || stage == Stage::abandoned; }

// One changed path.
struct Item {
  struct Past {
    uint64_t size = 0;
    Timestamp modified;
  };

  const std::string& path;
  const Change& change;
  const Save::File* stored = nullptr;  // If it is a file of a stored save.
  std::optional<Past> stored_file;
  uint64_t usual_size = 0;  // Of the stored file, or else of its like in the last save.
  // It may be cut, and its end has not been written. With no truncation, it looks whole.
  bool is_half_written = false;

  bool is_gone() const { return change.was_looked_at && !change.file; }
  bool is_member() const { return stored != nullptr && stored->is_member; }
  bool has_shrunk() const {
    return change.file && stored_file && change.file->size < stored_file->size;
  }
  bool has_tensors() const;
  // Whether a death may be what closed it.
  bool may_be_cut(Stage stage) const {
    return stage == Stage::abandoned || (!change.writes.empty() && change.failed_within(kQuiet));
  }
  // A file of no known format is judged by its size, and by how its writer ended.
  bool is_torn(Stage stage) const;
  Deadline::duration quiet() const { return now() - change.last; }
};

// Whether a change goes into the store now. One that is withheld at the end never does.
enum class Verdict { take, withhold };

// For a file that is no checkpoint's tensors.
Verdict judge_small_file(const Item& item, Stage stage);

}  // namespace ckptfs::mirror
