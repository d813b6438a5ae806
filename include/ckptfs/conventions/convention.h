#pragma once

#include <map>
#include <set>
#include <span>

#include "ckptfs/base/clock.h"
#include "ckptfs/conventions/names.h"

// What the names in a listing mean together. Pure functions.
namespace ckptfs::conventions {

// One checkpoint's files, less those under temporary names.
struct Listing {
  struct File {
    uint64_t size = 0;
    Timestamp written;
    bool overwrote = false;
  };

  std::string name;
  bool is_directory = false;
  std::map<std::string, File> files;  // By their paths in its directory, or else by their names.

  bool has(const std::string& path) const { return files.contains(path); }
};

// The state of a checkpoint, according to the frameworks whose signatures match it.
struct Signs {
  std::string_view framework;        // The first framework that matches.
  std::string unfinished;            // Why the save certainly did not finish; or empty.
  std::string suspect;               // Why it may not have finished; or empty.
  bool ended = false;                // The file that the framework writes last is there.
  bool whole = false;                // Complete even with fewer files than an earlier save.
  bool pointer_comes_early = false;  // The pointer may move before all ranks finish.
  // The directories that have all their ranks' files, each with a slash; the top is "".
  std::set<std::string> sealed;
};
Signs classify(const Listing& listing);

// The entries of one directory that are shards, ranks or layers of one save. They must be numbered
// from 0 up, or as files from 1 up, since "lora_rank8" and "lora_rank16" are two experiments.
std::set<std::string> parts_among(std::span<const std::string> names, bool directories);

// For each of these files of one directory, the name of the checkpoint that it belongs to.
std::map<std::string, std::string> group_files(std::span<const std::string> names);

// The name that a framework is given to load the checkpoint that this file is part of: "ckpt-5" for
// "ckpt-5.index".
std::string load_name(std::string_view file);
// The file beside this one that says where its tensors are, if it does not say so itself.
std::optional<std::string> index_of(std::string_view file);

// The file that would lie beside a checkpoint of this name, less any extension, while it is saved.
std::string marker_of(std::string_view checkpoint);

// Whether this is a directory beside a run's checkpoints that each save overwrites.
bool is_shared_by_saves(std::string_view directory);

struct Pointer {
  bool waits_for_all_ranks = false;
  // The pointer's content when it names that checkpoint.
  std::string (*text_for)(std::string_view checkpoint) = [](std::string_view checkpoint) {
    return std::string(checkpoint);
  };
};
std::optional<Pointer> pointer_of(std::string_view name);

// The last name of the path on a pointer's first line.
std::string target_in(std::string_view text);

}  // namespace ckptfs::conventions
