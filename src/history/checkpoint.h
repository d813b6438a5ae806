#pragma once

#include "ckptfs/layout/names.h"
#include "entry.h"
#include "file_states.h"

namespace ckptfs::history {

enum class State { complete, broken, being_written };

struct Member {
  std::string path;  // From the directory that was surveyed.
  Entry entry;
  FileState state;
  bool being_written = false;

  const std::string& name() const { return entry.name(); }
  std::string directory() const { return path.substr(0, path.size() - name().size()); }
};

// One save, as docs/checkpoints.md defines it.
struct Checkpoint {
  // A file's or directory's; a TensorFlow prefix; what a set of shards has in common; or empty for
  // the surveyed directory itself.
  std::string name;
  std::string load_path;  // What a framework is given to load it.
  std::optional<Entry> directory;
  bool owns_directory = false;  // All that is in it belongs to the save, not only `files`.
  std::vector<Member> files;    // Logs aside.

  bool temporary = false;
  layout::Numbering numbering;  // Of its final name.
  // Otherwise only names suggest that it is a broken one, and heal may restore it but never remove
  // it.
  bool certain = false;

  State state = State::complete;
  std::string reason;                     // Why it is not complete.
  bool lacks_predecessors_files = false;  // And nothing else is wrong with it.

  bool holds_tensors() const;
  Timestamp time() const;
};

// Sets the state of each, and drops those that turn out to be no checkpoints.
void judge(std::vector<Checkpoint>& checkpoints);

}  // namespace ckptfs::history
