#include "survey.h"

#include <ranges>
#include <unordered_map>

#include "ckptfs/history/search.h"
#include "ckptfs/history/tree.h"
#include "directories.h"
#include "file_groups.h"
#include "members.h"

namespace ckptfs::checkpoints {
namespace {

using conventions::final_of;

Status examine_files(const Context& context, Checkpoint& checkpoint) {
  for (File& file : checkpoint.files) {
    const fs::Inode& inode = file.inode();
    const bool named = may_hold_tensors(inode) && file.kind != Kind::download;
    const fs::Writing writing = file.entry.live ? context.live.writing(inode.id) : fs::Writing::no;
    // A checkpoint's first bytes, and its closing file, can be mistaken for a log.
    file.open =
        writing == fs::Writing::unfinished ||
        (writing == fs::Writing::log && (named || file.kind == Kind::closing || inode.unfinished));
    if (file.kind != Kind::download) file.state = TRY(context.files.of(inode));
    file.tensors = file.state.holds_tensors ||
                   (named && conventions::vouches_for_tensors(file.name()) && inode.size == 0) ||
                   (named && (file.open || file.is_broken()));
  }
  return {};
}

Result<bool> is_recorded(kv::Reader& reader, const Entry& directory) {
  if (!directory.live) return false;
  const std::vector<SaveRecord> records = TRY(records_in(reader, directory.inode.place.directory));
  return std::ranges::count(records, directory.name(), &SaveRecord::name) > 0;
}

// Reads the parent only where the answer can matter to Lister::as_checkpoint(). Each removal may
// ask, so a crowded parent is sampled: its entries come in the order of their hashes.
Result<bool> is_in_a_series(kv::Reader& reader, const Entry& directory) {
  constexpr size_t kSample = 256;
  const conventions::Numbering own = conventions::numbering_of_directory(directory.name());
  if (directory.inode.subdirectories != 1 || own.order.size() != 1 ||
      conventions::is_step_name(directory.name()))
    return false;
  const InodeId parent = directory.inode.place.directory;
  const std::vector<SaveRecord> records = TRY(records_in(reader, parent));
  if (std::ranges::count(records, own.series, &SaveRecord::series) > 0) return true;
  const std::vector<fs::DirectoryEntry> others = TRY(fs::list_entries(reader, parent, 0, kSample));
  return std::ranges::any_of(others, [&](const fs::DirectoryEntry& other) {
    return S_ISDIR(other.type) && other.name != directory.name() &&
           conventions::numbering_of_directory(final_of(other.name)).series == own.series;
  });
}

class Surveyor {
 public:
  Surveyor(const Context& context, const history::Access& access, const Scope& scope)
      : context_(context), access_(access), scope_(scope), lister_(context.engine, access) {}

  Result<Survey> run(const Entry& directory) {
    if (directory.live) records_ = TRY(records_in(context_.engine, directory.inode.id));
    for (const SaveRecord& record : records_) recorded_.insert(record.name);
    const std::vector<Entry> entries = TRY(list(directory));
    for (const Entry& entry : entries) {
      if (!is_pointer(entry) && !S_ISLNK(entry.inode.mode)) continue;
      if (!access_.require_readable(context_.engine, entry, "")) continue;
      // An unreadable pointer is ignored.
      if (Result<Pointer> pointer = read_pointer(context_, entry)) {
        wanted_.insert(pointer->target);
        survey_.pointers.push_back(std::move(*pointer));
      }
    }
    TRY(find_checkpoints(entries));
    if (directory.live) TRY(add_last_saves(directory));
    for (auto& [name, series] : by_series_) {
      for (Checkpoint& checkpoint : series.checkpoints) TRY(examine_files(context_, checkpoint));
      TRY(judge_series(series, survey_.pointers, context_.writers));
      if (!series.checkpoints.empty()) survey_.series.push_back(std::move(series));
    }
    survey_.listed = lister_.listed();
    return std::move(survey_);
  }

  // Finds one checkpoint by name, without judging its state.
  Result<std::optional<Checkpoint>> find(const Entry& directory, const std::string& name) {
    recorded_ = {name};
    TRY(find_checkpoints(TRY(list(directory))));
    for (auto& [key, series] : by_series_) {
      const auto found = std::ranges::find(series.checkpoints, name, &Checkpoint::name);
      if (found != series.checkpoints.end()) return std::move(*found);
    }
    return std::nullopt;
  }

 private:
  // An unnumbered directory is its own series, so in a large parent the focus needs no listing.
  Result<std::vector<Entry>> list(const Entry& directory) {
    constexpr uint64_t kCrowd = 128;
    if (!scope_.focus.empty() && history::child_count(directory) > kCrowd &&
        conventions::numbering_of(scope_.focus).order.empty() &&
        !conventions::is_shared_by_saves(scope_.focus)) {
      const auto only = TRY(history::child_of(context_.engine, directory, scope_.focus));
      if (only && only->is_directory()) return std::vector{*only};
    }
    return lister_.children(directory);
  }

  bool is_wanted(const std::string& name, const conventions::Numbering& numbering) const {
    return name == scope_.focus || wanted_.contains(name) ||
           (numbering.step && wanted_.contains(std::to_string(*numbering.step)));
  }

  Status find_checkpoints(const std::vector<Entry>& entries) {
    std::vector<Checkpoint> groups =
        TRY(group_files(entries, context_.writers, !recorded_.empty() && records_.empty()));
    if (!scope_.focus.empty() && !conventions::is_shared_by_saves(scope_.focus))
      only_ = conventions::numbering_of_directory(final_of(scope_.focus)).series;
    for (const Checkpoint& group : groups) {
      if (group.any_file([&](const File& file) { return file.path == scope_.focus; })) {
        only_ = group.numbering.series;
        wanted_.insert(group.name);
      }
    }
    std::ranges::sort(groups, std::greater(), [](auto& group) { return group.numbering.order; });
    for (Checkpoint& group : groups) {
      if (has_room_for(group.name, group.numbering))
        by_series_[group.numbering.series].checkpoints.push_back(std::move(group));
    }
    TRY(find_directories(entries));
    for (auto& [name, series] : by_series_) {
      std::ranges::sort(series.checkpoints, {}, [](const Checkpoint& one) {
        const Entry& first = one.directory ? *one.directory : one.files[0].entry;
        return std::tuple(one.numbering.order, one.temporary, first.inode.modified);
      });
    }
    add_markers(entries);
    for (const Entry& entry : entries) {
      if (entry.is_directory() && conventions::is_shared_by_saves(entry.name()))
        TRY(add_shared(entry));
    }
    return {};
  }

  bool has_room_for(const std::string& name, const conventions::Numbering& numbering) {
    if (only_ && numbering.series != *only_) return false;
    const auto found = by_series_.find(numbering.series);
    if (found == by_series_.end() || found->second.checkpoints.size() < scope_.newest ||
        is_wanted(name, numbering))
      return true;
    survey_.partial = true;
    return false;
  }

  // Newest first: in a long run, those are the ones that matter.
  Status find_directories(const std::vector<Entry>& entries) {
    std::vector<std::pair<conventions::Numbering, const Entry*>> directories;
    for (const Entry& entry : entries) {
      if (entry.is_directory() && !(scope_.ignores && scope_.ignores(entry)))
        directories.emplace_back(conventions::numbering_of_directory(final_of(entry.name())),
                                 &entry);
    }
    std::ranges::sort(directories, std::greater(), [](auto& one) { return one.first.order; });
    std::map<std::string_view, size_t> series_sizes;
    for (const auto& [numbering, entry] : directories) ++series_sizes[numbering.series];
    for (const SaveRecord& record : records_) ++series_sizes[record.series];
    size_t strangers = 0;  // Directories numbered like the focus, but not saves of its series.
    for (const auto& [numbering, entry] : directories) {
      const std::string& name = entry->name();
      if (!has_room_for(name, numbering) ||
          (only_ && strangers > kNewestFew && name != scope_.focus))
        continue;
      std::optional<Checkpoint> checkpoint = TRY(lister_.as_checkpoint(
          *entry, name, recorded_.contains(name), series_sizes[numbering.series] > 1));
      strangers += checkpoint && checkpoint->numbering.series == numbering.series ? 0 : 1;
      if (checkpoint) {
        by_series_[checkpoint->numbering.series].checkpoints.push_back(std::move(*checkpoint));
      } else {
        survey_.other_directories.push_back(*entry);
      }
    }
    return {};
  }

  void add_markers(const std::vector<Entry>& entries) {
    std::unordered_map<std::string_view, const Entry*> files;
    for (const Entry& entry : entries) {
      if (entry.inode.is_file()) files[entry.name()] = &entry;
    }
    for (auto& [name, series] : by_series_) {
      for (Checkpoint& one : series.checkpoints) {
        const auto found = files.find(one.marker_name());
        if (found != files.end()) one.files.emplace_back(found->second->name(), *found->second);
      }
    }
  }

  // Gives each file in a shared directory to the last save that had begun when it was written.
  Status add_shared(const Entry& directory) {
    if (!access_.require_readable(context_.engine, directory, "")) return {};
    for (Entry& entry : TRY(lister_.children(directory))) {
      if (!may_hold_tensors(entry.inode)) continue;
      std::string path = history::join_path(directory.name(), entry.name());
      const File file(std::move(path), std::move(entry));
      Checkpoint* owner = nullptr;
      Timestamp owners_time;
      for (auto& [name, series] : by_series_) {
        for (Checkpoint& one : series.checkpoints) {
          if (!one.owns_directory) continue;
          Timestamp begun = one.directory->inode.origin.begun;
          for (const File& own : one.files) {
            if (may_hold_tensors(own.inode())) begun = std::max(begun, own.origin().begun);
          }
          if (!is_process(file.writer())) begun = {};
          if (begun > file.origin().begun || begun < owners_time) continue;
          owner = &one;
          owners_time = begun;
        }
      }
      if (owner == nullptr) continue;
      owner->files.push_back(file);
      std::erase_if(survey_.other_directories,
                    [&](auto& one) { return one.name() == directory.name(); });
    }
    return {};
  }

  // A record is of no more use once a few later saves are there.
  bool is_outdated(const SaveRecord& record) const {
    const auto known = by_series_.find(record.series);
    const std::vector<uint64_t> order = conventions::numbering_of_directory(record.name).order;
    const auto is_later = [&](const Checkpoint& one) { return one.numbering.order > order; };
    return known != by_series_.end() &&
           std::ranges::count_if(known->second.checkpoints, is_later) >= ptrdiff_t{kNewestFew};
  }

  // Merges the named series: a save's first files may look unrelated until compared with the last.
  void gather(const std::set<std::string>& names, Series& into) {
    std::vector<Checkpoint> groups;
    for (const std::string& name : names) {
      Series& other = by_series_[name];
      if (&other != &into && !other.last_save)
        std::ranges::move(std::exchange(other.checkpoints, {}), std::back_inserter(groups));
    }
    if (!groups.empty()) add_groups(std::move(groups), into.checkpoints);
  }

  Status add_last_saves(const Entry& directory) {
    kv::Reader& reader = context_.engine;
    std::map<std::string, std::string> series_of;  // By checkpoint name and by pattern.
    std::map<uint64_t, std::string> series_of_save;
    for (const auto& [name, series] : by_series_) {
      for (const Checkpoint& one : series.checkpoints) {
        series_of[one.name] = name;
        for (const File& file : one.files) series_of_save[file.origin().save] = name;
        for (const std::string& pattern : one.patterns) series_of[pattern] = name;
      }
    }
    std::ranges::sort(records_, std::greater(), &SaveRecord::changed);
    for (const SaveRecord& record : records_) {
      if (record.is_of_pointer()) {
        survey_.removed_pointers.push_back(record);
        continue;
      }
      const bool in_focus = !only_ || record.series == *only_ || series_of.contains(record.name);
      // What is left of several files side by side may have given their series another name.
      if (is_outdated(record) || (!in_focus && record.save == 0)) continue;
      const auto there = TRY(history::child_of(reader, directory, record.name));
      // The directory still exists: it was out of scope or has become a run, and was not removed.
      if (there && there->is_directory() && !series_of.contains(record.name)) continue;
      std::optional<LastSave> last = TRY(load_last_save(context_, directory.inode.id, record));
      if (!last) continue;
      // A colleague needs the same verdict as the owner, though the last save no longer lives.
      const Entry holder = last->checkpoint.directory.value_or(last->root);
      if (!access_.require(TRY(history::narrowed(reader, holder)), R_OK | X_OK, "")) continue;
      std::string name = record.series;
      std::set<std::string> patterns = last->checkpoint.patterns;
      // Per-rank files are not recognised as shards while some are missing.
      if (last->checkpoint.has_shards && !last->checkpoint.directory) {
        for (const File& file : last->checkpoint.files)
          patterns.insert(conventions::numbering_of(file.name()).series);
      }
      std::set<std::string> alike;
      for (const std::string& pattern : patterns) {
        if (series_of.contains(pattern)) alike.insert(name = series_of[pattern]);
      }
      if (record.save != 0 && series_of_save.contains(record.save))
        name = series_of_save[record.save];
      if (series_of.contains(record.name)) name = series_of[record.name];
      if (!in_focus && name != only_) continue;
      Series& series = by_series_[name];
      for (const std::string& pattern : patterns) series_of[pattern] = name;
      if (series.last_save) continue;
      if (!last->checkpoint.directory) gather(alike, series);
      series.last_save = std::move(last);
    }
    return {};
  }

  const Context& context_;
  const history::Access& access_;
  const Scope& scope_;
  Lister lister_;
  Survey survey_;
  std::optional<std::string> only_;  // The series of the focus.
  std::set<std::string> wanted_;
  std::vector<SaveRecord> records_;
  std::set<std::string> recorded_;  // The checkpoint names in records_.
  std::map<std::string, Series> by_series_;
};

}  // namespace

std::vector<const Checkpoint*> Survey::checkpoints() const {
  std::vector<const Checkpoint*> all;
  for (const Series& one : series) {
    for (const Checkpoint& checkpoint : one.checkpoints) all.push_back(&checkpoint);
  }
  return all;
}

Result<Survey> survey(const Context& context, const Entry& directory, const history::Access& access,
                      const Scope& scope) {
  return Surveyor(context, access, scope).run(directory);
}

Result<std::optional<Survey>> survey_itself(const Context& context, const Entry& directory,
                                            const history::Access& access) {
  if (directory.live && directory.inode.id == fs::kRoot) return std::nullopt;
  std::optional<Checkpoint> itself =
      TRY(Lister(context.engine, access)
              .as_checkpoint(directory, "", TRY(is_recorded(context.engine, directory))));
  if (!itself) return std::nullopt;
  TRY(examine_files(context, *itself));
  Series series{{std::move(*itself)}};
  TRY(judge_series(series, {}, context.writers));
  return Survey{{std::move(series)}};
}

Result<bool> has_lost_a_part(kv::Reader& reader, const Entry& directory,
                             const Checkpoint& checkpoint) {
  if (!directory.tree.has_gaps) return false;

  return std::ranges::any_of(TRY(history::gaps_below(reader, directory)), [&](auto& gap) {
    const std::string& name = gap.path.back();
    const Kind kind = conventions::kind_of(name);
    const bool tensors = conventions::may_hold_tensors(kind);
    if (checkpoint.directory) {
      if (gap.path[0] != checkpoint.name) return conventions::is_shared_by_saves(gap.path[0]);
      return tensors || (gap.path.size() == 2 && kind != Kind::log);
    }
    const std::vector<uint64_t> order = conventions::numbering_of(name).order;
    return gap.path.size() == 1 && order == checkpoint.numbering.order &&
           (tensors || !order.empty()) && conventions::role_of(name) == checkpoint.role;
  });
}

Result<std::optional<LastSave>> load_last_save(const Context& context, InodeId directory,
                                               const SaveRecord& record) {
  kv::Reader& reader = context.engine;
  auto version = TRY(history::find_record(reader, kv::Table::version, directory, record.version));
  if (!version) return std::nullopt;
  history::TreePin pin = TRY(context.pins.pin(*version));
  if (!pin) return std::nullopt;
  const history::Access root;
  const std::optional<Entry> entry = TRY(history::child_of(reader, version->root, record.name));
  std::optional<Checkpoint> found;
  const bool is_one_file = entry && !entry->is_directory() && record.save == 0 && record.proven;
  if (is_one_file) {
    found = Checkpoint{.load_path = record.name, .files = {File(record.name, *entry)}};
    name_checkpoint(*found, record.name, record.name);
  } else {
    const Scope scope{.focus = entry ? record.name : ""};
    found = TRY(Surveyor(context, root, scope).find(version->root, record.name));
  }
  if (!found || (!is_one_file && TRY(has_lost_a_part(reader, version->root, *found))))
    return std::nullopt;
  // A numbered directory that is overwritten is a series of its own from then on.
  if (found->directory && record.series == record.name) found->numbering = {record.name};
  if (found->directory) found->patterns = {record.series};
  TRY(examine_files(context, *found));
  TRY(find_members(*found, nullptr, context.writers));
  for (File& file : found->files) {
    if (file.part == File::Part::stale || file.origin().begun > record.until)
      file.part = File::Part::none;
  }
  return LastSave{record, version->root, std::move(*found), std::move(pin)};
}

Result<std::optional<fs::Place>> enclosing_checkpoint(const Context& context, InodeId directory,
                                                      uint64_t& listed) {
  constexpr int kLevels = 4;
  constexpr uint64_t kFewEntries = 64;
  const history::Access root;
  Lister lister(context.engine, root);
  std::optional<fs::Place> place;
  bool in_a_part = true;
  for (int level = 0; level < kLevels && directory != fs::kRoot; ++level) {
    const Entry entry = TRY(history::live_entry(context.engine, directory));
    if (entry.inode.names == 0) return fail(Errc::not_found, "the directory has been removed");
    const bool likely = in_a_part || entry.inode.entries <= kFewEntries ||
                        conventions::is_numbered_name(final_of(entry.name()));
    const std::optional<Checkpoint> found =
        likely
            ? TRY(lister.as_checkpoint(entry, entry.name(), TRY(is_recorded(context.engine, entry)),
                                       TRY(is_in_a_series(context.engine, entry))))
            : std::nullopt;
    // A run that has been emptied is no part of a numbered directory above it.
    const bool holds_it =
        found && (level == 0 || conventions::is_step_name(final_of(entry.name())) ||
                  found->any_file([](auto& file) { return may_hold_tensors(file.inode()); }));
    if (holds_it || (level == 0 && conventions::is_shared_by_saves(entry.name())))
      place = entry.inode.place;
    in_a_part = conventions::part_of(entry.name()).has_value();
    directory = entry.inode.place.directory;
  }
  listed += lister.listed();
  return place;
}

}  // namespace ckptfs::checkpoints
