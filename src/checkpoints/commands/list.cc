#include "ckptfs/checkpoints/checkpoints.h"
#include "stats.h"
#include "uploads.h"

namespace ckptfs::checkpoints {
namespace {

using Found = std::function<Status(const Checkpoint&, CheckpointInfo, SeriesStats&)>;

bool always(const Survey& /*survey*/) { return true; }

Status list_below(const Context& context, const history::RequestContext& command,
                  const Entry& directory, const std::string& path, int depth, const Found& found) {
  Result<Survey> surveyed = survey_when_decided(context, command, directory, {}, always);
  if (surveyed.is(Errc::not_found) && depth > 0) return {};  // It was removed meanwhile.
  Survey here = TRY(std::move(surveyed));
  for (const Series& series : here.series) {
    SeriesStats stats(context, command);
    for (const Checkpoint& one : series.checkpoints) {
      if (!one.removed) TRY(found(one, info_of(one, path), stats));
    }
  }
  here.series.clear();
  std::ranges::sort(here.other_directories, {}, &Entry::name);
  for (const Entry& inner : here.other_directories) {
    if (depth < kMaxRunDepth && is_worth_entering(command, inner))
      TRY(list_below(context, command, inner, history::join_path(path, inner.name()), depth + 1,
                     found));
  }
  return {};
}

}  // namespace

Status Checkpoints::list(const history::Request& request,
                         const std::function<void(const CheckpointInfo&)>& found, bool with_stats) {
  const Context& context = *context_;
  const Found add = [&](const Checkpoint& one, CheckpointInfo listed,
                        SeriesStats& stats) -> Status {
    if (with_stats) listed.stats = TRY(stats.next(one, /*weights_only=*/false));
    if (options_.uploads) {
      listed.uploaded = one.state != State::saving &&
                        options_.uploads(TRY(keys_to_upload(context.engine, one))).is_reached();
    }
    found(listed);
    return {};
  };
  const history::RequestContext command(request);
  Start start = TRY(start_of(context, command));
  if (!start.alone && start.only.empty())
    return list_below(context, command, start.directory, "", 0, add);
  const Survey here = start.alone ? std::move(*start.alone)
                                  : TRY(survey_when_decided(context, command, start.directory,
                                                            {.focus = start.only}, always));
  SeriesStats stats(context, command);
  for (const Checkpoint* one : here.checkpoints()) {
    CheckpointInfo listed = info_of(*one, "");
    if (std::exchange(listed.path, "") == start.only) TRY(add(*one, listed, stats));
  }
  return {};
}

}  // namespace ckptfs::checkpoints
