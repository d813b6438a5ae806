#pragma once

#include <functional>

#include "ckptfs/base/progress.h"
#include "ckptfs/fs/filesystem.h"
#include "ckptfs/fs/records.h"
#include "ckptfs/volume/volume.h"

namespace ckptfs::admin {

// A file, link or directory that is being exported.
struct ExportItem {
  std::string path;  // From what was asked for, which has the empty path.
  fs::Attributes attributes;
  fs::Xattrs xattrs;
  std::string link;  // Of a symbolic link.
  bool interrupted = false;
  // Of a regular file.
  std::function<Result<fs::Opened>()> open;
};

// What has come of an export. Paths are as in ExportItem.
struct Exported {
  struct Problem {
    std::string path;
    std::string cause;
  };

  uint64_t files = 0;
  uint64_t bytes = 0;
  uint64_t skipped_files = 0;  // The target had them already.
  uint64_t skipped_bytes = 0;
  std::vector<Problem> damaged;
  std::vector<Problem> interrupted;
  std::vector<Problem> conflicts;   // The target has something else under that name.
  std::vector<Problem> withheld;    // Checkpoints that got nothing, because of a conflict.
  std::vector<Problem> incomplete;  // Checkpoints that are saving or unfinished.
};

// Where an export goes. A failure ends the export; a problem with one item goes into `Exported`.
class ExportTarget {
 public:
  virtual ~ExportTarget() = default;

  virtual size_t longest_path() const = 0;
  // Whether there is anything under that name already.
  virtual Result<bool> has(const ExportItem& /*item*/) const { return false; }
  // These go around a directory's entries. False to pass over the directory.
  virtual Result<bool> enter(const ExportItem& directory) = 0;
  virtual Status leave(const ExportItem& directory) = 0;
  virtual Status add(const ExportItem& item) = 0;  // Anything but a directory.
  virtual Status finish() = 0;
};

// Adds to `path` what it lacks, and changes nothing that it has. What can be read of a damaged file
// goes to NAME.damaged, with holes for the rest.
std::unique_ptr<ExportTarget> folder_target(std::string path, Exported& exported,
                                            Progress& progress);
// A tar with everything under `name`, if that is not empty. It breaks off at a damaged file.
Result<std::unique_ptr<ExportTarget>> tar_target(int descriptor, std::string name,
                                                 Exported& exported, Progress& progress);

// The name for a file that is not whole, so that no program takes it for the real one.
std::string with_suffix(const std::string& path, std::string_view suffix);

Status export_tree(volume::Volume& volume, const fs::Attributes& source, ExportTarget& target,
                   Exported& exported, Progress& progress);

}  // namespace ckptfs::admin
