#pragma once

#include <map>
#include <set>
#include <span>

#include "ckptfs/base/clock.h"
#include "ckptfs/conventions/names.h"

// What the names in a listing mean together. All of it is pure.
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

// What the frameworks whose signatures match make of a checkpoint.
struct Signs {
  std::string_view framework;        // The first that matches.
  std::string unfinished;            // Its own sign that the save did not end.
  std::string suspect;               // A sign that some finished saves show too.
  bool ended = false;                // What it writes last is there.
  bool whole = false;                // So much so that no file of an earlier save can be missing.
  bool pointer_comes_early = false;  // Before other ranks have finished.
  // The directories that have all their ranks' files, each with a slash; the top is "".
  std::set<std::string> sealed;
};
Signs classify(const Listing& listing);

// The entries of one directory that are parts of something. They must be numbered from 0 up, or as
// files from 1 up, since "lora_rank8" and "lora_rank16" are two experiments.
std::set<std::string> parts_among(std::span<const std::string> names, bool directories);

// For each of these files of one directory, the name of the checkpoint that it belongs to.
std::map<std::string, std::string> group_files(std::span<const std::string> names);

// Of a checkpoint that is several files side by side, what a framework is given to load it.
std::string load_name(std::string_view file);

// The name, less any extension, of the checkpoint that a marker is about.
std::string marked_by(std::string_view marker);

// A directory beside a run's checkpoints, which each save overwrites.
bool is_shared_by_saves(std::string_view directory);

struct Pointer {
  bool waits_for_all_ranks = false;
  // What it holds when it names that checkpoint.
  std::string (*text_for)(std::string_view checkpoint) = [](std::string_view checkpoint) {
    return std::string(checkpoint);
  };
};
std::optional<Pointer> pointer_of(std::string_view name);

// The last name of the path on a pointer's first line.
std::string target_in(std::string_view text);

}  // namespace ckptfs::conventions
