#pragma once

#include "checkpoints/survey/checkpoint.h"
#include "ckptfs/history/notes.h"

// A series' last complete save is recorded just before a process overwrites or removes any of its
// files.
namespace ckptfs::checkpoints {

// A note on the version that holds the save, under the series' name. docs/internals/format.md gives
// the bytes.
struct SaveRecord {
  std::string series;
  uint64_t version = 0;
  std::string name;  // The checkpoint's.
  bool proven = true;
  uint64_t save = 0;  // The mark on its members. Zero if it is one file, or not proven.
  Timestamp until;    // Files that were begun later belong to the next save.
  WriterId changer;   // Who began or went on to change the save, and when.
  Timestamp changed;

  // A record may instead describe a removed pointer: jobs unlink a link before recreating it.
  static std::string series_of_pointer(const std::string& name) { return "/" + name; }
  bool is_of_pointer() const { return series.starts_with('/'); }
};

history::Note note_of(InodeId directory, const SaveRecord& record);
Result<SaveRecord> decode_record(const history::Note& note);
Result<std::vector<SaveRecord>> records_in(kv::Reader& reader, InodeId directory);

// Replaces the series' earlier record.
Status save_record(kv::Transaction& transaction, InodeId directory, const SaveRecord& record);

struct LastSave {
  SaveRecord record;
  Entry root;             // Of the version.
  Checkpoint checkpoint;  // As the version holds it.
  history::TreePin pin;   // Keeps `root` and `checkpoint` readable.
  bool needed = false;    // No complete save has taken its place.

  // Whether `now` is this same checkpoint, since overwritten or removed in place.
  bool is_past_of(const Checkpoint& now) const;
  // Whether that file of it is a small one, such as "state.json", that saves write first.
  bool is_counter(const File& file) const;
  // Whether `now` is this save with a member removed or its counter advanced, and no new tensors.
  bool is_partly_left_in(const Checkpoint& now) const;
};

// Marks the members in the live directory as those of a complete save. Errc::busy if one of them
// has other bytes now.
Status mark_members(kv::Transaction& transaction, InodeId directory, const Checkpoint& checkpoint,
                    uint64_t save);

// A mark greater than any on the checkpoint's files.
uint64_t new_save_mark(const Checkpoint& checkpoint);

}  // namespace ckptfs::checkpoints
