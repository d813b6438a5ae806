#pragma once

#include "ckptfs/base/progress.h"
#include "ckptfs/history/ancestry.h"
#include "ckptfs/store/store.h"

// The files that may have deltas between them, by series. These records hold no references, and
// are dropped some time after their contents have gone. docs/internals/format.md gives the bytes.
namespace ckptfs::checkpoints {

constexpr size_t kEntriesPerTransaction = 512;

struct SeriesKey {
  uint64_t series = 0;
  ContentId content;
};

struct SeriesFile {
  uint64_t series = 0;  // A hash of the series' name.
  ContentId content;
  std::vector<uint64_t> numbers;
  ContentId index;  // See store::SavedFile.
  uint64_t shard = 0;
  InodeId inode;  // The inode that had `content` when this was recorded.
};

// Records a file that is worth pairing, unless it is known. Returns whether it did.
Result<bool> add_to_series(kv::Transaction& transaction, history::Ancestry& ancestry,
                           const fs::Inode& file);
Status add_all_to_series(kv::Engine& engine, Progress& progress);  // Of the whole live tree.
void drop_from_series(kv::Transaction& transaction, const SeriesFile& save);

Result<std::optional<SeriesFile>> find_in_series(kv::Reader& reader, const SeriesKey& key);
// None if it has been collected, or its index is damaged.
Result<std::optional<store::SavedFile>> open_saved(store::Store& store, const SeriesFile& save);

// Sorted by series, and within a series oldest content first.
Result<std::vector<SeriesFile>> files_of_series(kv::Reader& reader, uint64_t series, size_t limit);
Result<std::vector<SeriesFile>> series_files_from(kv::Reader& reader, uint64_t series,
                                                  ContentId content, size_t limit);

// A save whose predecessor is still to be looked for.
struct Unpaired {
  uint64_t series = 0;
  ContentId content;
  bool is_new = true;  // False if it was requeued because a nearer predecessor arrived.
};
void mark_unpaired(kv::Transaction& transaction, const Unpaired& save);
void mark_paired(kv::Transaction& transaction, const Unpaired& save);
Result<std::vector<Unpaired>> oldest_unpaired(kv::Reader& reader, size_t limit,
                                              ContentId from = {});

// A file whose relatives outside its series are still to be looked for.
struct Unrelated {
  SeriesKey file;
  bool waits = false;  // For its job to end.
};
Status mark_waiting(kv::Transaction& transaction, const SeriesKey& file);
void mark_related(kv::Transaction& transaction, ContentId content);
Result<std::vector<Unrelated>> oldest_unrelated(kv::Reader& reader, size_t limit,
                                                ContentId from = {});
// Does nothing the second time.
Status queue_files_from_before_the_index(kv::Engine& engine, Progress& progress);

// Marks a renamed directory, whose files may now belong to other series.
void mark_moved(kv::Transaction& transaction, InodeId directory);

// Adds the files in and below every marked directory to their series, and clears the marks.
Status note_moved_directories(kv::Engine& engine, Progress& progress);

}  // namespace ckptfs::checkpoints
