#include "runs.h"

#include <thread>

namespace ckptfs::checkpoints {
namespace {

constexpr std::chrono::milliseconds kLongestLag{4000};

}  // namespace

Result<Start> start_of(const Context& context, const history::RequestContext& command) {
  TRY(command.live.commit_closed_files());
  Start start{TRY(command.entry())};
  if (!start.directory.is_directory())
    return fail(Errc::not_directory, "that is a file; name its directory");
  start.alone = TRY(survey_itself(context, start.directory, command.access));
  if (!start.alone || !start.directory.live) return start;
  Entry parent = TRY(history::live_entry(command.engine, start.directory.inode.place.directory));
  if (!command.access.require_readable(command.engine, parent, "")) return start;
  return Start{std::move(parent), start.directory.name()};
}

Result<Survey> survey_when_decided(const Context& context, const history::RequestContext& command,
                                   const Entry& directory, const Scope& scope,
                                   const std::function<bool(const Survey&)>& is_worth_waiting) {
  TRY(command.request.progress.keep_going());
  Survey now = TRY(survey(context, directory, command.access, scope));
  const std::vector<const Checkpoint*> all = now.checkpoints();
  const auto last = std::ranges::max_element(all, {}, &Checkpoint::decided_in);
  if (last == all.end() || (*last)->decided_in == 0 || !directory.live || !is_worth_waiting(now))
    return now;
  const auto quiet = [&] { return context.writers.seconds_since((*last)->written()); };
  const double decided_at = quiet() + (*last)->decided_in;
  std::this_thread::sleep_for(std::chrono::duration<double>((*last)->decided_in));
  // A follower learns only with the writer's next heartbeat that nothing more was written.
  for (const Deadline limit = after(kLongestLag); quiet() < decided_at && ckptfs::now() < limit;)
    std::this_thread::sleep_for(kLongestLag / 80);
  TRY(command.live.commit_closed_files());
  return survey(context, TRY(history::live_entry(command.engine, directory.inode.id)),
                command.access, scope);
}

bool is_worth_entering(const history::RequestContext& command, const Entry& directory) {
  return (directory.live ? directory.inode.entries : directory.tree.tensor_files) > 0 &&
         command.access.require_readable(command.engine, directory, "");
}

Result<Timestamp> restart_of(const Context& context, const Entry& directory) {
  if (!directory.live) return Timestamp();
  fs::Xattrs all = TRY(fs::load_xattrs(context.engine, directory.inode));
  return WireReader(all[kRestartAttribute]).time();
}

CheckpointInfo info_of(const Checkpoint& checkpoint, const std::string& directory) {
  const conventions::Numbering& numbering = checkpoint.numbering;
  CheckpointInfo listed{history::join_path(directory, checkpoint.load_path),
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
