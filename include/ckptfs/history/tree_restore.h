#pragma once

#include "ckptfs/history/access.h"
#include "ckptfs/history/ancestry.h"
#include "ckptfs/history/commands.h"

namespace ckptfs::history {

// Makes paths in the live tree match given entries, within one edit and with a caller's
// permissions. A file that differs is replaced, so whoever has it open or mapped keeps the old
// bytes. Open logs are skipped; any other file that is being written fails the restore.
class TreeRestore {
 public:
  TreeRestore(fs::LiveFilesystem& live, const FilePolicy& files, fs::Editor& editor,
              const Access& access)
      : live_(live),
        files_(files),
        editor_(editor),
        records_(editor.records()),
        access_(access),
        ancestry_(records_) {}

  // Skips directories whose policy keeps nothing: no version could undo a change to them.
  void spare_unversioned_directories() { spare_unversioned_ = true; }

  // Skips what the caller may not read, which otherwise fails the restore.
  void skip_what_is_unreadable() { skips_unreadable_ = true; }

  // Makes `path` match `wanted`, or removes it if `wanted` is null. Creates missing parents.
  Status put(InodeId base, const Path& path, const Entry* wanted);

  // Makes `path` match the last entry of `along`. A missing parent gets the permissions of its
  // counterpart in `along`, so that private files stay private.
  Status put(InodeId base, const Path& path, std::span<const Entry> along);

  const std::vector<Difference>& changes() const { return changes_; }

 private:
  Status put(InodeId base, const Path& path, const Entry* wanted, std::span<const Entry> above);
  Status add_with_directories(fs::Inode directory, const Path& path, size_t depth,
                              const Entry& wanted, std::span<const Entry> above);
  Status make_equal(const fs::Inode& directory, const std::string& name, const Entry* present,
                    const Entry* wanted, const std::string& path);
  Status make_directory_equal(const Entry& present, const Entry* wanted, const std::string& path);
  Status add(const fs::Place& place, const Entry& wanted, const std::string& path);
  Result<Entry> model_of(const Entry& wanted, const fs::Inode& directory) const;
  Status note(Difference difference);
  bool skips(const Entry* wanted) const;

  fs::LiveFilesystem& live_;
  const FilePolicy files_;
  fs::Editor& editor_;
  kv::Transaction& records_;
  const Access& access_;
  Ancestry ancestry_;
  bool spare_unversioned_ = false;
  bool skips_unreadable_ = false;
  std::map<std::pair<InodeId, ContentId>, InodeId> linked_;  // The copy of each source.
  std::vector<Difference> changes_;
};

// `root`, and each entry on the path below it. The caller must be able to read those directories.
Result<std::vector<Entry>> entries_along(kv::Reader& reader, const Access& access,
                                         const Entry& root, const Path& path);

// Runs `body` as one edit, which a dry run then abandons, and waits until it is durable.
Status run_edit(fs::LiveFilesystem& live, kv::Engine& engine, bool dry_run,
                const std::function<Status(fs::Editor&)>& body);

}  // namespace ckptfs::history
