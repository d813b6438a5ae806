#pragma once

#include "checkpoint.h"

// How a save's files compare with those of the last complete one.
namespace ckptfs::checkpoints {

struct Shortfall {
  std::string reason;             // Empty if nothing is missing.
  bool of_ranks = false;          // It has files of an expected kind, but too few.
  bool of_companions = false;     // Among what it lacks is an optimizer's state, or the like.
  bool mixed = false;             // Old and new shards together make up their count.
  const File* emptied = nullptr;  // A member that is empty, where the last save's was not.
};

// The kinds of file that a save has, and how many of each. Numbers in their paths do not count.
class Shape {
 public:
  Shape() = default;

  // Adds the checkpoint's files that the next save is expected to write too.
  void expect(const Checkpoint& checkpoint, File::Part part, Timestamp up_to);

  bool empty() const { return kinds_.empty(); }
  bool has_one_like(const Checkpoint& checkpoint, const File& file) const;

  Shortfall shortfall_of(const Checkpoint& checkpoint, const conventions::Signs& signs) const;

 private:
  struct Alike {
    std::set<std::string> paths;  // The required files.
    bool has_bytes = true;        // No file of this kind was empty.
  };
  std::map<std::string, Alike> kinds_;
};

}  // namespace ckptfs::checkpoints
