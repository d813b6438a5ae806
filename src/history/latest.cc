#include "latest.h"

#include "subject.h"

namespace ckptfs::history {
namespace {

struct Choice {
  bool named = false;
  Timestamp time;
  std::string path;

  auto operator<=>(const Choice&) const = default;
};
using Found = std::optional<Choice>;

bool is_named(const Checkpoint& checkpoint) {
  return checkpoint.directory || !layout::is_random_name(checkpoint.name);
}

auto rank_of(const Checkpoint& checkpoint) {
  const bool companion = !checkpoint.directory && layout::is_companion_name(checkpoint.name);
  const bool resumable = !checkpoint.numbering.order.empty() ||
                         checkpoint.name.starts_with("last") ||
                         checkpoint.name.starts_with("latest");
  return std::tuple(is_named(checkpoint), !companion, resumable, checkpoint.time());
}

// `unfinished` gets the reason why the last that it passed over is not complete.
Result<Found> search(const Subject& subject, const Entry& directory, const std::string& path,
                     int depth, std::string& unfinished) {
  TRY(subject.request.progress.keep_going());
  const Survey here = TRY(survey(subject.parts, directory, subject.access));
  const auto unreadable = [&](const Entry& entry) {
    return !subject.access.require_readable(subject.parts.engine, entry, "");
  };
  if (const Checkpoint* newest = newest_complete(here))
    return Found({is_named(*newest), newest->time(), join_path(path, newest->load_path)});
  if (!here.checkpoints.empty()) unfinished = here.checkpoints.back().reason;
  Found best;
  for (const Entry& inner : here.other_directories) {
    if (depth == kMaxRunDepth || unreadable(inner)) continue;
    best = std::max(
        best, TRY(search(subject, inner, join_path(path, inner.name()), depth + 1, unfinished)));
  }
  return best;
}

}  // namespace

const Checkpoint* newest_complete(const Survey& survey) {
  std::map<std::string, const Checkpoint*> last_of_series;
  for (const Checkpoint& checkpoint : survey.checkpoints) {
    if (checkpoint.state == State::complete)
      last_of_series[checkpoint.numbering.series] = &checkpoint;
  }
  const Checkpoint* best = nullptr;
  for (const auto& [series, last] : last_of_series) {
    if (best == nullptr || rank_of(*last) > rank_of(*best)) best = last;
  }
  return best;
}

Result<std::string> latest(const Request& request) {
  const Subject subject(request);
  TRY(subject.parts.live.commit_closed_files());
  const Entry directory = TRY(subject.entry());
  if (!directory.is_directory())
    return fail(Errc::not_directory, "that is a file; name its directory");
  std::string unfinished;
  if (const Found found = TRY(search(subject, directory, "", 0, unfinished))) return found->path;
  if (unfinished.empty())
    return fail(Errc::not_found, "there is no checkpoint in or below that directory");
  return fail(Errc::not_found,
              "no checkpoint there is complete ({}); ckptfs heal may bring one back", unfinished);
}

}  // namespace ckptfs::history
