// The command.

#include <algorithm>

#include "healer.h"
#include "settling.h"

namespace ckptfs::history {
namespace {

// A save between two of its files looks broken, however long it pauses.
Result<std::optional<std::string>> unless_it_goes_on(Parts& parts, InodeId /*directory*/,
                                                     const Checkpoint& checkpoint) {
  const bool torn = std::ranges::any_of(checkpoint.files, [](const Member& file) {
    return file.state.broken || file.entry.inode.unfinished;
  });
  if (torn || TRY(living_writers(parts, checkpoint)).empty()) return std::nullopt;
  return "its writer is alive";
}

}  // namespace

Result<Restored> heal(const Request& request, const std::function<void(const Healing&)>& done) {
  const Subject subject(request);
  Parts& parts = subject.parts;
  TRY(parts.live.commit_closed_files());
  TRY(subject.own_directory());
  if (parts.peers != nullptr) {
    // The files of a mount that has just died count as being written until it is evicted.
    const Result<kv::Holds> answers = parts.peers->call_roll(request.progress);
    if (!answers) return Failure(answers.error());
    TRY(parts.live.tidy(fs::Tidying::dead_mounts, request.progress));
  }
  const Entry directory = TRY(subject.own_directory());
  Healer healer{parts, subject.access, request.dry_run,
                std::bind_front(unless_it_goes_on, std::ref(parts))};
  healer.descend_into = [&](const Entry& inner) -> Result<bool> {
    TRY(request.progress.keep_going());
    return subject.access.owns(inner.inode) &&
           subject.access.require_readable(parts.engine, inner, "");
  };
  healer.done = done;
  healer.top = directory.inode.id;
  const std::optional<Entry> parent = TRY(parent_if_checkpoint(parts, directory));
  if (!parent || !subject.access.require(parent->inode, R_OK | W_OK | X_OK, "")) {
    TRY(healer.heal(directory, "", std::nullopt, 0));
    return Restored{healer.undo_version};
  }
  TRY(healer.heal(*parent, "..", directory.name(), 0));
  // If it has been taken out, its versions have gone with it.
  return Restored{TRY(Ancestry(parts.engine).is_live(healer.top)) ? healer.undo_version : 0};
}

}  // namespace ckptfs::history
