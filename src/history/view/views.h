#pragma once

#include <unordered_map>

#include "ckptfs/base/handover.h"
#include "ckptfs/base/mutex.h"
#include "ckptfs/fs/processes.h"
#include "ckptfs/history/access.h"
#include "ckptfs/history/entry.h"
#include "ckptfs/history/holds.h"
#include "ckptfs/history/records.h"

namespace ckptfs::history {

// The read-only inodes under `.ckptfs`. Each exists from its lookup until the kernel forgets it.
// Its number is a hash of its path, and so the same in every mount, unless another inode that is
// held has that number. Thread-safe.
class Views {
 public:
  // It begins with those that the kernel holds from the last daemon.
  Views(kv::Reader& reader, Holds& holds, fs::Processes& processes, Handover& handover);

  static bool is_view(InodeId id) { return (id.value & kViewBit) != 0; }

  // `place` is in a view, or is the reserved name of a live directory. A remember() must follow.
  Result<fs::Attributes> lookup(const fs::Place& place, const fs::Caller& caller);
  // Like lookup(), for a live file as it is now.
  Result<fs::Attributes> freeze(Entry file);
  void remember(InodeId id);
  void forget(InodeId id, uint64_t times);

  Result<fs::Attributes> attributes(InodeId id);
  Result<std::vector<fs::DirectoryEntry>> list(InodeId id, uint64_t cookie, size_t limit,
                                               const fs::Caller& caller);

  // Fails for `.ckptfs` and its folders, such as `versions`, which have no recorded entry, and for
  // a hold's directories, which have no tree.
  Result<Entry> entry(InodeId id);
  Result<Entry> entry_at(const fs::Place& place, const Access& access);

 private:
  static constexpr uint64_t kViewBit = uint64_t{1} << 62;

  enum class Kind { top, folder, recorded, holds_folder, in_hold };
  struct View {
    InodeId id;  // The hash, until number_of() has been asked.
    std::string identity;
    InodeId parent;
    std::string name;  // A record's is not its root's.
    Kind kind = Kind::recorded;
    Entry entry;  // For `.ckptfs` and its folders, only the live directory's id and a name.
    bool is_from_below = false;  // A snapshot whose name tells of another path.
    uint64_t cookie = 0;
    uint64_t hold = 0;  // This and the next say where it is, if it is in a hold.
    std::string path;

    bool has_entry() const { return kind == Kind::recorded || kind == Kind::in_hold; }
  };
  struct Held {
    View view;
    uint64_t lookups = 0;  // Not yet remembered.
    uint64_t holds = 0;
  };

  static View make_view(InodeId parent, Kind kind, Entry entry, Timestamp made = {});
  static View view_of(InodeId folder, VersionRecord record, const std::string& name);
  static View view_in(InodeId parent, const Hold& hold, const std::string& path);
  void save(const Held& held);
  InodeId number_of(const View& view) const REQUIRES(mutex_);
  Result<View> find(InodeId id);
  Result<View> find_current(InodeId id);
  Access access_of(const fs::Caller& caller) const;
  Result<bool> shows(const View& view, const Access& access);
  Result<std::vector<View>> removals_in(const View& folder, uint64_t begin, size_t limit);
  Result<std::vector<View>> folder_contents(const View& folder);
  std::vector<View> hold_contents(const View& directory);
  Result<View> child_in_hold(const View& directory, const std::string& name);
  Result<View> child(const fs::Place& place);
  Result<fs::Attributes> note_lookup(View view);
  Result<fs::Attributes> attributes_of(const View& view);

  kv::Reader& reader_;
  Holds& holds_;
  fs::Processes& processes_;
  Handover& handover_;
  Mutex mutex_;
  std::unordered_map<InodeId, Held> held_ GUARDED_BY(mutex_);
  std::unordered_map<std::string, InodeId> numbers_ GUARDED_BY(mutex_);  // Of held_, by identity.
};

}  // namespace ckptfs::history
