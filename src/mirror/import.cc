#include "ckptfs/mirror/import.h"

#include <map>
#include <ranges>
#include <set>

#include "copier.h"
#include "save_names.h"

namespace ckptfs::mirror {
namespace {

using Entry = PlainTree::Entry;

constexpr int kTries = 3;
// A save's files get their names together, so that an import that is cut off leaves no part of one.
constexpr size_t kMostStaged = 4096;

std::string key_of(const std::string& path) { return save_key(path, is_named_for_tensors(path)); }

class Importer {
 public:
  Importer(volume::Volume& volume, const std::string& source, const std::string& path,
           Progress& progress)
      : volume_(volume),
        plain_(source),
        copier_(volume, plain_, path),
        path_(path),
        progress_(progress) {}

  Result<Imported> run() {
    const std::optional<PlainFile> top = TRY(plain_.look(""));
    if (!top) return fail(Errc::not_found, "{} does not exist", plain_.full(""));
    TRY(check_target(*top));
    std::vector<Entry> entries = {{"", *top}};
    if (top->is_directory()) {
      plain_.walk(
          "", [&](const Entry& entry) { entries.push_back(entry); },
          std::bind_front(&Importer::note_unreadable, this));
    }
    for (const Entry& entry : entries) TRY(compare(entry));
    for (const std::string& key : order_) TRY(copy_save(saves_[key], is_spoiled(key)));
    // Last, and the deepest first, since each new entry changes its directory's time.
    for (const auto& [path, directory] : directories_ | std::views::reverse)
      TRY(copier_.put(path, directory, nullptr));
    return std::move(imported_);
  }

 private:
  Status check_target(const PlainFile& top) {
    if (path_.empty() && !top.is_directory())
      return fail(Errc::invalid, "a file needs a name in the store");
    Copier whole(volume_, plain_, "");
    for (std::string_view above = parent_of(path_); !above.empty(); above = parent_of(above)) {
      if (const auto there = TRY(whole.find(above)); there && !there->is_directory())
        return fail(Errc::not_directory, "the store's {} is not a directory", above);
    }
    return {};
  }

  void note_unreadable(const std::string& path, const Error& error) {
    imported_.unreadable.push_back({path, error.message});
    spoiled_.insert(key_of(path));
  }

  // In a directory that has no number, a save's small files have their paths as keys.
  bool is_spoiled(const std::string& key) const {
    const bool is_a_small_member =
        saves_.at(key)[0].first == key && !is_named_for_tensors(key) && is_named_as_a_member(key);
    return spoiled_.contains(key) ||
           (is_a_small_member && spoiled_.contains(std::string(parent_of(key)) + "/"));
  }

  bool is_below_a_conflict(std::string_view path) const {
    while (!path.empty()) {
      path = parent_of(path);
      if (blocked_.contains(path)) return true;
    }
    return false;
  }

  Status compare(const Entry& entry) {
    const auto& [path, file] = entry;
    TRY(progress_.keep_going());
    if (file.is_special() || is_below_a_conflict(path)) return {};
    const std::optional<fs::Inode> stored = TRY(copier_.find(path));
    // An import that was cut off may have left the name without the bytes.
    const bool is_there = stored && !(stored->unfinished &&
                                      stored->origin.writer == fs::kFileTool && stored->size == 0);
    const Result<bool> same = is_there ? copier_.is_same(path, file, *stored) : false;
    if (same.is(Errc::denied) || same.is(Errc::not_found)) {
      note_unreadable(path, same.error());
    } else if (is_there && !TRY(same) && !TRY(has_grown(entry, *stored))) {
      imported_.conflicts.push_back({path, "the store has something else under that name"});
      if (file.is_directory()) blocked_.insert(path);
      if (is_named_for_tensors(path)) spoiled_.insert(key_of(path));
    } else if (file.is_directory()) {
      // One that holds other things keeps its own mode and owner.
      if (!is_there || (stored->id != fs::kRoot && stored->origin.writer == fs::kFileTool))
        directories_.push_back(entry);
    } else if (*same) {
      if (file.links > 1) linked_.emplace(file.identity, path);
      imported_.skipped_files += file.is_file() ? 1 : 0;
      imported_.skipped_bytes += file.is_file() ? file.size : 0;
    } else {
      const std::string key = key_of(path);
      if (!saves_.contains(key)) order_.push_back(key);
      saves_[key].push_back(entry);
      progress_.total_bytes += file.is_file() ? file.size : 0;
    }
    return {};
  }

  // Whether it is a log that has only gained lines, so that replacing the stored one loses nothing.
  Result<bool> has_grown(const Entry& entry, const fs::Inode& stored) {
    const auto& [path, file] = entry;
    if (!is_log(path) || !file.is_file() || !stored.is_file() || file.size < stored.size)
      return false;
    const Result<Descriptor> opened = plain_.open(path);
    return opened && TRY(copier_.agrees_from(*opened, stored, 0));
  }

  // Updates the entry if the file has changed. Errc::busy if it cannot be read.
  Result<store::ContentPtr> stage(Entry& entry) {
    const auto count = [&](uint64_t bytes) {
      progress_.done_bytes += bytes;
      return progress_.keep_going();
    };
    for (int tries = 1;; ++tries) {
      const Result<Descriptor> file = plain_.open(entry.first);
      if (!file) return fail(Errc::busy, "{}", file.error().message);
      entry.second = TRY(status_of(*file));
      auto content = copier_.stage(*file, entry.second, is_log(entry.first), count);
      if (!content.is(Errc::busy) || tries == kTries) return content;
    }
  }

  Status copy_save(std::vector<Entry>& files, bool is_spoiled) {
    std::vector<std::pair<const Entry*, store::ContentPtr>> staged;
    std::set<std::pair<dev_t, ino_t>> identities;
    for (Entry& entry : files) {
      const PlainFile& file = entry.second;
      const bool is_a_twin = linked_.contains(file.identity) || identities.contains(file.identity);
      Result<store::ContentPtr> content = nullptr;
      if (file.is_file() && !is_a_twin && !is_spoiled) content = stage(entry);
      if (content.is(Errc::busy)) {
        note_unreadable(entry.first, content.error());
        is_spoiled = is_spoiled || is_named_for_tensors(entry.first);
        continue;
      }
      identities.insert(file.identity);
      staged.emplace_back(&entry, TRY(std::move(content)));
      if (staged.size() == kMostStaged) TRY(name_all(std::exchange(staged, {}), is_spoiled));
    }
    return name_all(staged, is_spoiled);
  }

  Status name_all(const std::vector<std::pair<const Entry*, store::ContentPtr>>& staged,
                  bool is_spoiled) {
    for (const auto& [entry, content] : staged) {
      const auto& [path, file] = *entry;
      if (is_spoiled) {
        imported_.withheld.push_back({path, "another file of its save could not be imported"});
        continue;
      }
      const auto twin = linked_.find(file.identity);
      TRY(twin != linked_.end() ? copier_.put_hard_link(path, twin->second)
                                : copier_.put(path, file, content));
      if (file.links > 1) linked_.emplace(file.identity, path);
      imported_.files += file.is_file() ? 1 : 0;
      imported_.bytes += file.is_file() ? file.size : 0;
    }
    return {};
  }

  volume::Volume& volume_;
  const PlainTree plain_;
  Copier copier_;
  const std::string path_;
  Progress& progress_;
  Imported imported_;
  std::map<std::string, std::vector<Entry>> saves_;  // What the store lacks, by save_key().
  std::vector<std::string> order_;
  std::set<std::string> spoiled_;  // Keys of saves that would be partial, or a mix of two.
  std::set<std::string, std::less<>> blocked_;  // Directories whose names are taken.
  std::vector<Entry> directories_;
  std::map<std::pair<dev_t, ino_t>, std::string> linked_;  // Each hard-linked file's stored name.
};

}  // namespace

Result<Imported> import_tree(volume::Volume& volume, const std::string& source,
                             const std::string& path, Progress& progress) {
  TRY(volume.checkpoints().write_as(checkpoints::Checkpoints::Author::copier));
  return Importer(volume, source, path, progress).run();
}

}  // namespace ckptfs::mirror
