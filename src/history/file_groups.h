#pragma once

#include <map>

#include "checkpoint.h"

// Which of the files that lie side by side in a directory make one checkpoint.
namespace ckptfs::history {

// What the shards of one checkpoint have in common.
std::string group_of(const std::string& name);

// By their names. Only their files and load paths are set.
std::map<std::string, Checkpoint> group_files(const std::vector<Entry>& files);

}  // namespace ckptfs::history
