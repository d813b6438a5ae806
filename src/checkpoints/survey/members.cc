#include "members.h"

#include <ranges>

namespace ckptfs::checkpoints {
namespace {

using Part = File::Part;

// A file that the job adds after a longer pause is not part of the save.
constexpr double kLongestPauseSeconds = 1800;
// If the checkpoint does not own its directory, a small file may precede the tensors by at most
// this long.
constexpr double kLeadSeconds = 2;

// Judges by the file's own name or its directory's.
bool is_named_as_a_part(const Checkpoint& checkpoint, const File& file) {
  const std::string path = checkpoint.inner_path(file);
  return !checkpoint.directory || conventions::part_of(file.name()) ||
         conventions::is_companion_name(file.name()) ||
         conventions::part_of(path.substr(0, path.find('/')));
}

// Drops files left by an earlier failed job: the job that overwrites its save may not rewrite all.
Status drop_leftovers(std::vector<File*>& tensors, Writers& writers) {
  const auto last = std::ranges::find_if(tensors | std::views::reverse,
                                         [](const File* file) { return file->inode().overwrote; });
  if (last.base() == tensors.begin()) return {};
  const Timestamp started = TRY(writers.find((*last)->writer())).started;
  std::map<WriterId, bool> ended_before;
  for (const File* file : tensors) {
    if (!is_process(file->writer()) || ended_before.contains(file->writer())) continue;
    const Writer writer = TRY(writers.find(file->writer()));
    // A process's start is known to a hundredth of a second.
    ended_before[file->writer()] = !writer.lives() && writer.end != Writer::End::success &&
                                   file->writer() != (*last)->writer() &&
                                   seconds_between(started, writer.last_seen) < 0.02 &&
                                   writer.last_seen < (*last)->begun();
  }
  std::erase_if(tensors, [&](const File* file) { return ended_before[file->writer()]; });
  return {};
}

// Grows one save, in the order in which its files were begun.
struct Save {
  Checkpoint& checkpoint;
  std::set<WriterId> job;
  std::optional<Timestamp> begun;
  Timestamp written;

  void add(File& file) {
    file.part = Part::member;
    job.insert(file.writer());
    begun = std::min(begun.value_or(file.begun()), file.begun());
    written = std::max(written, file.written());
  }

  Result<bool> takes_tensors(const File& file, bool marked, Writers& writers) const {
    if (!begun || (!marked && file.inode().overwrote)) return true;
    const double pause = seconds_between(written, file.begun());
    if (job.contains(file.writer()))
      return is_process(file.writer()) ? pause < kLongestPauseSeconds : !marked;
    if (marked) return false;
    if (is_named_as_a_part(checkpoint, file)) return true;
    // A rank was already running when the save began; an evaluation usually starts later.
    return is_process(file.writer()) && pause < kSoonSeconds &&
           TRY(writers.find(file.writer())).started < *begun;
  }

  bool takes_small_file(const File& file) const {
    if (file.kind == Kind::closing || file.kind == Kind::marker || !checkpoint.directory)
      return true;
    if (conventions::is_evaluation_name(checkpoint.inner_path(file))) return false;
    if (!begun) return checkpoint.owns_directory;
    if (!job.contains(file.writer()) && !conventions::part_of(file.name())) return false;
    if (!is_process(file.writer())) return checkpoint.owns_directory;
    return seconds_between(written, file.begun()) < kSoonSeconds &&
           (checkpoint.owns_directory || seconds_between(file.begun(), *begun) < kLeadSeconds);
  }
};

// Whether a process has written "model-1-of-3.pt" beside the last save's "model-1-of-4.pt".
bool has_a_new_count(const Checkpoint& checkpoint, const std::vector<File*>& fresh) {
  std::map<std::string, uint64_t> counts;
  const auto shard_of = [](const File& file) {
    const auto part = file.tensors ? conventions::part_of(file.name()) : std::nullopt;
    if (!part || !part->count) return std::pair<std::string, uint64_t>();
    const std::string directory = file.path.substr(0, file.path.size() - file.name().size());
    return std::pair(directory + conventions::without_count(part->shared), *part->count);
  };
  for (const File& file : checkpoint.files) {
    if (file.part == Part::stale && !fresh.empty()) counts.insert(shard_of(file));
  }
  return !counts.empty() && std::ranges::any_of(fresh, [&](const File* file) {
    const auto [name, count] = shard_of(*file);
    const auto old = counts.find(name);
    return is_process(file->writer()) && old != counts.end() && old->second != count;
  });
}

// Sets the part of each file of the last complete save to stale, and returns the newer files.
std::vector<File*> split_off_new_files(Checkpoint& checkpoint, const Checkpoint* earlier,
                                       bool& in_place) {
  std::map<std::string_view, const File*> recorded;
  size_t tensors_gone = 0;
  for (const File& file :
       earlier != nullptr ? std::span(earlier->files) : std::span<const File>()) {
    recorded[file.path] = &file;
    tensors_gone += file.is_member() && file.tensors ? 1 : 0;
  }
  uint64_t last = 0;
  for (const File& file : checkpoint.files) {
    if (file.tensors) last = std::max(last, mark_of(file.origin()));
  }
  std::vector<File*> fresh;
  for (File& file : checkpoint.files) {
    const File* then = recorded[file.path];
    const bool same = then != nullptr && then->inode().content == file.inode().content &&
                      then->origin().begun == file.origin().begun;
    const bool was_member = same && then->is_member();
    tensors_gone -= was_member && then->tensors ? 1 : 0;
    if (was_member || (last != 0 && file.origin().save == last)) {
      file.part = Part::stale;
    } else if (file.origin().save == 0 && (!same || file.origin().begun > earlier->written()) &&
               (!file.temporary || (checkpoint.temporary && !checkpoint.directory))) {
      fresh.push_back(&file);
    }
  }
  in_place = std::ranges::any_of(fresh, [&](const File* file) {
    return file->tensors && (tensors_gone > 0 || file->origin().replaces != 0);
  });
  in_place = in_place || has_a_new_count(checkpoint, fresh);
  std::ranges::sort(fresh, {}, &File::begun);
  return fresh;
}

}  // namespace

Status find_members(Checkpoint& checkpoint, const Checkpoint* earlier, Writers& writers) {
  bool in_place = false;
  const std::vector<File*> fresh = split_off_new_files(checkpoint, earlier, in_place);
  Save save{checkpoint};
  for (File& file : checkpoint.files) {
    if (file.part == Part::stale && !in_place) save.add(file);
  }
  const bool marked = save.begun.has_value();
  checkpoint.confirmed = checkpoint.any_file(
      [](const File& file) { return file.is_member() && file.origin().save != 0; });
  std::vector<File*> tensors;
  std::ranges::copy_if(fresh, std::back_inserter(tensors), &File::tensors);
  const auto is_result = [&](const File* file) {
    return conventions::is_evaluation_name(checkpoint.inner_path(*file)) &&
           !conventions::suggests_weights(file->name()) &&
           !conventions::is_companion_name(file->name());
  };
  if (marked || !std::ranges::all_of(tensors, is_result)) std::erase_if(tensors, is_result);
  TRY(drop_leftovers(tensors, writers));
  for (File* file : tensors) {
    if (!TRY(save.takes_tensors(*file, marked, writers))) continue;
    save.add(*file);
    checkpoint.confirmed = false;
  }
  if (checkpoint.confirmed) return {};
  for (File& file : checkpoint.files) {
    // `touch` renews a marker without writing it.
    if (file.part == Part::stale && !file.tensors && file.inode().size == 0 &&
        file.inode().modified >= save.begun)
      file.part = Part::member;
  }
  for (File* file : fresh) {
    if (!file->tensors && save.takes_small_file(*file)) file->part = Part::member;
  }
  return {};
}

}  // namespace ckptfs::checkpoints
