#include "checkpoints/parts.h"
#include "runs.h"

namespace ckptfs::checkpoints {
namespace {

using Found = std::function<void(const Listed&)>;

bool always(const Survey& /*survey*/) { return true; }

Status list_below(const Context& context, const history::Subject& subject, const Entry& directory,
                  const std::string& path, int depth, const Found& found) {
  Result<Survey> surveyed = settled_survey(context, subject, directory, {}, always);
  if (surveyed.is(Errc::not_found) && depth > 0) return {};  // It was removed meanwhile.
  Survey here = TRY(std::move(surveyed));
  for (const Checkpoint* one : here.checkpoints()) {
    if (!one->removed) found(listed_of(*one, path));
  }
  here.series.clear();
  std::ranges::sort(here.other_directories, {}, &Entry::name);
  for (const Entry& inner : here.other_directories) {
    if (depth < kMaxRunDepth && is_worth_entering(subject, inner))
      TRY(list_below(context, subject, inner, history::join_path(path, inner.name()), depth + 1,
                     found));
  }
  return {};
}

}  // namespace

Status list(Checkpoints& checkpoints, const history::Request& request, const Found& found) {
  const Context& context = checkpoints.parts().context;
  const history::Subject subject(request);
  Start start = TRY(start_of(context, subject));
  if (!start.alone && start.only.empty())
    return list_below(context, subject, start.directory, "", 0, found);
  const Survey here =
      start.alone
          ? std::move(*start.alone)
          : TRY(settled_survey(context, subject, start.directory, {.focus = start.only}, always));
  for (const Checkpoint* one : here.checkpoints()) {
    Listed listed = listed_of(*one, "");
    if (std::exchange(listed.path, "") == start.only) found(listed);
  }
  return {};
}

}  // namespace ckptfs::checkpoints
