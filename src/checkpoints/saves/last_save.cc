#include "last_save.h"

#include "ckptfs/fs/changes.h"
#include "ckptfs/history/tree.h"

namespace ckptfs::checkpoints {
namespace {

constexpr uint64_t kUnproven = 1;

}  // namespace

history::Note note_of(InodeId directory, const SaveRecord& record) {
  WireWriter out;
  out.varint(record.proven ? 0 : kUnproven).text(record.name).varint(record.save);
  out.time(record.until).varint(record.changer.value).time(record.changed);
  return {kv::Table::version, directory, record.version, record.series, out.take()};
}

Result<SaveRecord> decode_record(const history::Note& note) {
  WireReader in(note.value);
  const uint64_t flags = in.varint();
  SaveRecord record{note.name,   note.number, std::string(in.text()), flags == 0,
                    in.varint(), in.time(),   {in.varint()},          in.time()};
  if (flags <= kUnproven && in.finished()) return record;
  return fail(Errc::corrupt, "the record of a save in directory {} is damaged",
              note.directory.value);
}

Result<std::vector<SaveRecord>> records_in(kv::Reader& reader, InodeId directory) {
  std::vector<SaveRecord> records;
  for (const history::Note& note : TRY(history::notes_in(reader, kv::Table::version, directory)))
    records.push_back(TRY(decode_record(note)));
  return records;
}

Status save_record(kv::Transaction& transaction, InodeId directory, const SaveRecord& record) {
  if (!TRY(history::find_record(transaction, kv::Table::version, directory, record.version)))
    return {};
  for (const SaveRecord& old : TRY(records_in(transaction, directory))) {
    if (old.series == record.series) drop_note(transaction, note_of(directory, old));
  }
  save_note(transaction, note_of(directory, record));
  return {};
}

bool LastSave::is_past_of(const Checkpoint& now) const {
  if (now.name == checkpoint.name)
    return now.removed || now.directory.has_value() == checkpoint.directory.has_value();
  // A checkpoint of several files may have lost the file that it was named after.
  return !now.directory && !now.temporary && !checkpoint.directory && !checkpoint.is_one_file() &&
         now.numbering.order == checkpoint.numbering.order;
}

bool LastSave::is_counter(const File& file) const {
  return file.is_member() && !file.tensors && conventions::suggests_closing(file.name()) &&
         file.begun() <= checkpoint.begun();
}

bool LastSave::is_partly_left_in(const Checkpoint& now) const {
  if (!is_past_of(now)) return false;
  std::map<std::string_view, const File*> changed;
  for (const File& file : now.files) changed[file.path] = &file;
  bool partly = false;
  for (const File& then : checkpoint.files) {
    const auto found = changed.find(then.path);
    if (found == changed.end()) {
      partly = partly || then.is_member();
    } else if (found->second->inode().content == then.inode().content) {
      changed.erase(found);
    } else {
      partly = partly || is_counter(then);
    }
  }
  return partly && std::ranges::none_of(changed, [](const auto& one) {
           return one.second->is_member() && one.second->tensors;
         });
}

Status mark_members(kv::Transaction& transaction, InodeId directory, const Checkpoint& checkpoint,
                    uint64_t save) {
  const Entry top = TRY(history::live_entry(transaction, directory));
  for (const File& file : checkpoint.files) {
    const bool dropped = !file.is_member() && file.tensors && file.origin().save != 0;
    if (!file.is_member() && !dropped) continue;
    const std::optional<Entry> now = TRY(history::entry_at(transaction, top, file.path));
    const bool same = now && now->inode.content == file.inode().content;
    if (!same && dropped) continue;
    if (!same) return fail(Errc::busy, "a checkpoint has changed meanwhile");
    fs::Inode inode = TRY(fs::load_inode(transaction, now->inode.id));
    // A file that saves no longer write stays linked to them, so it is not taken for a checkpoint.
    if (std::exchange(dropped ? inode.origin.replaces : inode.origin.save, save) == save) continue;
    // Journal it like a log: the next version includes the mark, but the mark triggers no version.
    TRY(fs::save_changed_inode(transaction, inode, fs::ChangeKind::log));
  }
  return {};
}

uint64_t new_save_mark(const Checkpoint& checkpoint) {
  const Timestamp now = wall_time();
  uint64_t mark = static_cast<uint64_t>(now.seconds) * 1000000 + now.nanoseconds / 1000;
  for (const File& file : checkpoint.files)
    mark = std::max({mark, file.origin().save + 1, file.origin().replaces + 1});
  return mark;
}

}  // namespace ckptfs::checkpoints
