#include "directories.h"

#include "ckptfs/history/tree.h"

namespace ckptfs::checkpoints {
namespace {

using conventions::final_of;

std::set<std::string> parts_in(const std::vector<Entry>& entries, bool directories) {
  std::vector<std::string> names;
  for (const Entry& entry : entries) {
    if (directories ? entry.is_directory() : may_hold_tensors(entry.inode))
      names.push_back(entry.name());
  }
  return conventions::parts_among(names, directories);
}

// Whether a directory's entries include parts that make sense only together, such as shards.
bool has_parts(const std::vector<Entry>& entries) {
  bool companion = false;
  bool weights = false;
  for (const Entry& entry : entries) {
    const std::string name = final_of(entry.name());
    const bool tensors = may_hold_tensors(entry.inode);
    // Files that are loaded by a prefix of their own, as a bundle's are, form a checkpoint without
    // their directory.
    const std::string loaded = conventions::load_name(name);
    if (!loaded.empty() && loaded != name) continue;
    const Kind kind = conventions::kind_of(name);
    if (!entry.is_directory() && kind == Kind::closing) return true;
    if (tensors && conventions::part_of(name).value_or(conventions::Part()).sure) return true;
    if (!tensors && !entry.is_directory()) continue;
    // A directory "optimizer_0" is a part, and "optimizer_sweep" is not.
    const bool bare = name.find_first_not_of("_-0123456789", name.find_first_of("_-")) == name.npos;
    (conventions::is_companion_name(name) && (tensors || bare) ? companion : weights) = true;
  }
  const auto is_bare = [](const std::string& name) { return conventions::load_name(name) == name; };
  return (companion && weights) || std::ranges::any_of(parts_in(entries, false), is_bare) ||
         !parts_in(entries, true).empty();
}

// "best.pt" and "last.pt" are whole checkpoints, so their directory is a run. An average is a part.
bool stands_alone(const Entry& file) {
  return may_hold_tensors(file.inode) && conventions::is_standalone_name(file.name());
}

// The numbers in the entry's name that may count saves, which excludes a shard number.
conventions::Numbering numbering_of(const Entry& entry, const std::set<std::string>& parts) {
  const std::string name = final_of(entry.name());
  return conventions::numbering_of(parts.contains(entry.name()) ? conventions::part_of(name)->shared
                                                                : name);
}

// "00100_model.shard03.pt" carries its step itself, so its directory is a run.
bool has_only_numbered_tensors(const std::vector<Entry>& entries) {
  const std::set<std::string> parts = parts_in(entries, false);
  bool any = false;
  for (const Entry& entry : entries) {
    if (!may_hold_tensors(entry.inode)) continue;
    if (numbering_of(entry, parts).order.empty()) return false;
    any = true;
  }
  return any;
}

bool holds_tensors(const File& file) { return may_hold_tensors(file.inode()); }

// Whether a writer of the files made the directory just before them, and overwrote no tensors. A
// directory that is numbered for a job or a trial is older than its first save, or holds logs.
bool was_made_for_them(const Entry& directory, const std::vector<File>& files, bool may_be_a_job) {
  const fs::Origin& made = directory.inode.origin;
  if (!is_process(made.writer)) return false;
  std::optional<Timestamp> first;
  bool by_maker = false;
  for (const File& file : files) {
    if (!holds_tensors(file)) continue;
    if (file.inode().overwrote) return false;
    first = std::min(first.value_or(file.begun()), file.begun());
    by_maker = by_maker || file.writer() == made.writer;
  }
  const auto is_part = [](const File& file) {
    return conventions::part_of(file.name()).has_value();
  };
  // With several ranks, the rank that made the directory may not have begun writing.
  const bool by_a_rank = !may_be_a_job && std::ranges::any_of(files, is_part);
  return !first ||
         ((by_maker || by_a_rank) && seconds_between(made.begun, *first) < kTogetherSeconds);
}

// Whether one process writes into each of its subdirectories at every save, as into "actor/" and
// "critic/". The trials of a sweep look the same after a quick first round.
bool is_written_as_one(const Checkpoint& checkpoint, bool made_for_them) {
  std::map<std::string, std::set<WriterId>> writers;  // By the entry of the directory.
  std::set<uint64_t> marks;
  std::set<std::string> names;
  std::vector<const File*> parts;
  for (const File& file : checkpoint.files) {
    const std::string path = checkpoint.inner_path(file), top = path.substr(0, path.find('/'));
    if (file.temporary ||
        !(holds_tensors(file) || (top == path && conventions::suggests_closing(top))))
      continue;
    if (stands_alone(file.entry) || (top != path && conventions::is_whole_save_name(top)))
      return false;
    writers[top].insert(file.writer());
    marks.insert(mark_of(file.origin()));
    names.insert(file.name());
    parts.push_back(&file);
  }
  if (writers.size() < 2 ||
      std::ranges::none_of(parts, [](auto* file) { return holds_tensors(*file); }))
    return false;
  if (marks.size() == 1 && *marks.begin() != 0) return true;
  const auto is_everywhere = [&](WriterId id) {
    return is_process(id) &&
           std::ranges::all_of(writers, [&](auto& one) { return one.second.contains(id); });
  };
  if (std::ranges::none_of(writers.begin()->second, is_everywhere)) return false;
  std::ranges::sort(parts, {}, &File::begun);
  Timestamp written = parts[0]->written();
  for (const File* file : parts) {
    if (seconds_between(written, file->begun()) > kTogetherSeconds) return false;
    written = std::max(written, file->written());
  }
  const auto rewritten = [](const File* file) {
    return file->inode().overwrote || !holds_tensors(*file);
  };
  return std::ranges::all_of(parts, rewritten) ||
         conventions::suggests_checkpoint(checkpoint.directory->name()) ||
         (made_for_them && names.size() == parts.size());
}

// Bounds the test for a save spread over subdirectories, so it never lists a tree of runs or data.
bool is_small(const std::vector<Entry>& entries) {
  constexpr uint64_t kMostDirectories = 16;
  constexpr uint64_t kMostFiles = 1024;
  uint64_t directories = 0;
  for (const Entry& entry : entries) {
    if (!entry.is_directory()) continue;
    directories += 1 + entry.inode.subdirectories;
    if (directories > kMostDirectories || history::child_count(entry) > kMostFiles) return false;
  }
  return directories > 0;
}

}  // namespace

// Collects the files in and below a directory, until something shows that the directory is a run.
struct Lister::Gathering {
  bool for_a_step = false;
  bool closed = false;  // It has a closing file.
  bool takes_all = false;
  std::vector<uint64_t> own_numbers;
  std::vector<File> files;

  int deepest_allowed = 0;
  int deepest = 0;  // The deepest level that has tensors.

  // A directory that is named for a step may repeat that step inside, and point at it, as when
  // one framework has another write its checkpoint.
  bool shows_a_run(const Entry& entry, const std::set<std::string>& parts,
                   std::map<std::string, std::vector<uint64_t>>& orders) const {
    const conventions::Numbering numbering = numbering_of(entry, parts);
    if (numbering.order.empty()) return false;
    const bool for_its_own_step = conventions::is_step_name(final_of(entry.name()));
    if (for_its_own_step && !for_a_step) return true;
    if (for_its_own_step && entry.is_directory())
      return std::ranges::count(own_numbers, numbering.order[0]) == 0;
    // A second model's files have a number too: "model_1.safetensors", "optimizer_1/".
    const bool counts_models = numbering.order.size() == 1 && numbering.order[0] < 10 && closed;
    if ((for_a_step && !for_its_own_step) || counts_models) return false;
    return orders.emplace(numbering.series, numbering.order).first->second != numbering.order;
  }
};

bool is_pointer(const Entry& entry) {
  return !entry.is_directory() && !entry.inode.has_tensors &&
         conventions::kind_of(entry.name()) == Kind::pointer;
}

Result<std::vector<Entry>> Lister::children(const Entry& directory) {
  std::vector<Entry> entries;
  std::vector<Entry> small;
  size_t small_count = 0;
  listed_ += history::child_count(directory);
  TRY(history::for_each_child(reader_, directory, [&](Entry child) {
    const Kind kind = conventions::kind_of(child.name());
    const bool telling = kind != Kind::other || !child.inode.is_file() || child.inode.has_tensors;
    if (kind == Kind::log && !child.is_directory()) return;
    if (!access_.may_see(reader_, child).value_or(false)) return;
    if (telling) return entries.push_back(std::move(child));
    if (++small_count <= kMaxSmallFiles) small.push_back(std::move(child));
  }));
  if (small_count <= kMaxSmallFiles) std::ranges::move(small, std::back_inserter(entries));
  std::ranges::sort(entries, {}, &Entry::name);
  return entries;
}

Result<bool> Lister::gather(Gathering& all, std::vector<Entry> entries, const std::string& path,
                            int depth) {
  std::map<std::string, std::vector<uint64_t>> orders;
  const std::set<std::string> parts = parts_in(entries, false);
  for (Entry& entry : entries) {
    if (is_pointer(entry) && !all.for_a_step) return false;
    std::string inner = history::join_path(path, entry.name());
    if (!entry.is_directory()) {
      if (may_hold_tensors(entry.inode) && all.shows_a_run(entry, parts, orders)) return false;
      if (may_hold_tensors(entry.inode)) all.deepest = std::max(all.deepest, depth);
      all.files.emplace_back(std::move(inner), std::move(entry));
      continue;
    }
    if (!access_.require_readable(reader_, entry, inner)) return false;
    if (depth == all.deepest_allowed) {
      if (!all.takes_all && history::child_count(entry) > 0) return false;
      continue;
    }
    const auto before = static_cast<ptrdiff_t>(all.files.size());
    if (!TRY(gather(all, TRY(children(entry)), inner, depth + 1))) return false;
    const bool has_tensors = std::any_of(all.files.begin() + before, all.files.end(),
                                         [](auto& file) { return may_hold_tensors(file.inode()); });
    if (has_tensors && all.shows_a_run(entry, parts, orders)) return false;
    // A subdirectory without tensors may well be a logger's or the user's, so leave it out.
    if (!has_tensors && !all.takes_all)
      all.files.erase(all.files.begin() + before, all.files.end());
  }
  return true;
}

Result<std::optional<Checkpoint>> Lister::as_checkpoint(const Entry& directory,
                                                        const std::string& path, bool recorded,
                                                        bool in_series) {
  const std::string name = final_of(directory.name());
  const bool for_a_step = conventions::is_step_name(name);
  const conventions::Numbering numbering = conventions::numbering_of_directory(name);
  const bool numbered = !path.empty() && !numbering.order.empty() && !conventions::part_of(name);
  if (!for_a_step && !numbered && !directory.live && directory.tree.tensor_files == 0)
    return std::nullopt;
  if (!access_.require_readable(reader_, directory, path)) return std::nullopt;
  std::vector<Entry> entries = TRY(children(directory));
  if (!for_a_step && std::ranges::any_of(entries, stands_alone)) return std::nullopt;
  // "gpt2/model" and "2027-01-02/model" are loaded by the inner name. "snap5/actor" looks the same
  // until its save makes a second subdirectory, but follows a "snap4".
  const bool counts_saves = recorded || (in_series && numbering.order.size() == 1);
  const bool wraps_one = !counts_saves && entries.size() == 1 && entries[0].is_directory();
  if (wraps_one && name == directory.name() && !conventions::is_numbered_name(name) &&
      !conventions::suggests_checkpoint(name) && numbered)
    return std::nullopt;
  const bool has_logs = entries.size() < history::child_count(directory);
  const bool own_steps = has_only_numbered_tensors(entries);
  const bool by_names =
      for_a_step || (!own_steps && (recorded || conventions::is_final_directory_name(name) ||
                                    has_parts(entries)));
  const bool may_be_spread = !own_steps && is_small(entries);
  if (!by_names && !numbered && !may_be_spread) return std::nullopt;

  Checkpoint checkpoint{.name = path, .load_path = path, .directory = directory};
  checkpoint.has_shards = !parts_in(entries, false).empty() || !parts_in(entries, true).empty();
  const bool closed = std::ranges::any_of(
      entries, [](auto& entry) { return conventions::kind_of(entry.name()) == Kind::closing; });
  const bool claimed =
      std::ranges::any_of(entries, conventions::claims_its_directory, &Entry::name);
  Gathering all{for_a_step, closed, for_a_step || claimed || name != directory.name(),
                numbering.order};
  all.deepest_allowed = by_names || numbered ? kMaxCheckpointDepth : 1;
  if (!TRY(gather(all, std::move(entries), path, 0))) return std::nullopt;
  checkpoint.files = std::move(all.files);
  name_checkpoint(checkpoint, path, directory.name());

  // A launcher makes "4711/out" for a job, whose first shards may follow at once.
  const bool made_for_them =
      !has_logs && all.deepest <= 1 && was_made_for_them(directory, checkpoint.files, wraps_one);
  checkpoint.owns_directory =
      for_a_step || claimed || (numbered && (made_for_them || checkpoint.temporary));
  // If no process was seen writing it, only the directory's name shows that it is in a series.
  const bool copied_in =
      numbered && conventions::is_numbered_name(name) && all.deepest == 0 &&
      !checkpoint.any_file([](const File& file) { return is_process(file.writer()); });
  if (!by_names && !checkpoint.owns_directory && !copied_in &&
      !(may_be_spread && is_written_as_one(checkpoint, made_for_them)))
    return std::nullopt;
  checkpoint.numbering =
      checkpoint.owns_directory || copied_in ? numbering : conventions::Numbering{name};
  checkpoint.patterns = {checkpoint.numbering.series};
  // A folder that merely has a temporary name may be somebody's scratch space.
  checkpoint.temporary =
      checkpoint.temporary &&
      (checkpoint.owns_directory || !conventions::may_be_scratch_folder(directory.name()));
  return checkpoint;
}

void name_checkpoint(Checkpoint& checkpoint, const std::string& name, const std::string& own_name) {
  checkpoint.name = name;
  checkpoint.temporary = conventions::final_name(own_name).has_value();
  checkpoint.numbering = conventions::numbering_of(final_of(own_name));
  checkpoint.role = conventions::role_of(final_of(own_name));
  checkpoint.patterns.insert(checkpoint.numbering.series);
}

}  // namespace ckptfs::checkpoints
