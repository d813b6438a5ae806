// The command.

#include <algorithm>
#include <thread>

#include "healer.h"
#include "settling.h"

namespace ckptfs::history {
namespace {

// A save between two of its files looks broken. If its writer lives, this waits to see it go on.
Result<std::optional<std::string>> unless_it_goes_on(Parts& parts, InodeId directory,
                                                     const Checkpoint& checkpoint) {
  if (TRY(living_writers(parts, checkpoint)).empty()) return std::nullopt;
  Timestamp last = checkpoint.directory ? checkpoint.directory->inode.changed : Timestamp();
  for (const Member& file : checkpoint.files) last = std::max(last, file.entry.inode.changed);
  const double quiet = age(last, parts.settings.clock());
  if (quiet >= kSettleSeconds) return std::nullopt;
  std::this_thread::sleep_for(std::chrono::duration<double>(kSettleSeconds - quiet));
  for (const Checkpoint& now :
       TRY(survey(parts, TRY(live_entry(parts.engine, directory)))).checkpoints) {
    if (now.name == checkpoint.name && now.state == State::broken && same_files(now, checkpoint))
      return std::nullopt;
  }
  return "it is still being written";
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
