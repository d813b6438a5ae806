#include "runs.h"

#include <thread>

namespace ckptfs::checkpoints {

Result<Start> start_of(const Context& context, const history::Subject& subject) {
  TRY(subject.parts.live.commit_closed_files());
  Start start{TRY(subject.entry())};
  if (!start.directory.is_directory())
    return fail(Errc::not_directory, "that is a file; name its directory");
  start.alone = TRY(survey_itself(context, start.directory, subject.access));
  if (!start.alone || !start.directory.live) return start;
  Entry parent =
      TRY(history::live_entry(subject.parts.engine, start.directory.inode.place.directory));
  if (!subject.access.require_readable(subject.parts.engine, parent, "")) return start;
  return Start{std::move(parent), start.directory.name()};
}

Result<Survey> settled_survey(const Context& context, const history::Subject& subject,
                              const Entry& directory, const Scope& scope,
                              const std::function<bool(const Survey&)>& is_worth_waiting) {
  TRY(subject.request.progress.keep_going());
  Survey now = TRY(survey(context, directory, subject.access, scope));
  double seconds = 0;
  for (const Checkpoint* one : now.checkpoints()) seconds = std::max(seconds, one->settles_in);
  if (seconds == 0 || !directory.live || !is_worth_waiting(now)) return now;
  std::this_thread::sleep_for(std::chrono::duration<double>(seconds));
  TRY(subject.parts.live.commit_closed_files());
  return survey(context, TRY(history::live_entry(subject.parts.engine, directory.inode.id)),
                subject.access, scope);
}

bool is_worth_entering(const history::Subject& subject, const Entry& directory) {
  return (directory.live ? directory.inode.entries : directory.tree.tensor_files) > 0 &&
         subject.access.require_readable(subject.parts.engine, directory, "");
}

Listed listed_of(const Checkpoint& checkpoint, const std::string& directory) {
  const conventions::Numbering& numbering = checkpoint.numbering;
  Listed listed{history::join_path(directory, checkpoint.load_path),
                numbering.step ? numbering.step : numbering.epoch, checkpoint.state,
                checkpoint.reason};
  listed.time = checkpoint.modified();
  for (const File& file : checkpoint.files) {
    if (file.part == File::Part::none && !checkpoint.owns_directory) continue;
    ++listed.files;
    listed.bytes += file.inode().size;
  }
  return listed;
}

}  // namespace ckptfs::checkpoints
