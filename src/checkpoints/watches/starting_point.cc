#include "starting_point.h"

#include "ckptfs/base/units.h"

namespace ckptfs::checkpoints {
namespace {

bool is_named_by(const Sighting& sighting, const std::string& path) {
  const auto is_path = [&](const std::string& name) {
    return history::join_path(sighting.directory_path, name) == path;
  };
  return sighting.path() == path ||
         (!sighting.is_the_watched &&
          sighting.checkpoint.any_file([&](const File& file) { return is_path(file.path); }));
}

Step step_named_by(const std::string& path) {
  const size_t slash = path.rfind('/');
  const std::string name = path.substr(slash + 1);
  const conventions::Numbering of_file = conventions::numbering_of(name);
  const conventions::Numbering of_directory = conventions::numbering_of_directory(name);
  return {slash == path.npos ? "" : path.substr(0, slash),
          {of_file.series, of_directory.series},
          of_file.order.empty() ? of_directory.order : of_file.order};
}

}  // namespace

std::optional<std::strong_ordering> Step::compare(const Sighting& other) const {
  const Checkpoint& checkpoint = other.checkpoint;
  if (order.empty() || other.is_the_watched || other.directory_path != directory_path)
    return std::nullopt;
  const conventions::Numbering loaded = conventions::numbering_of(checkpoint.load_path);
  if (series.contains(checkpoint.numbering.series)) return order <=> checkpoint.numbering.order;
  if (series.contains(loaded.series)) return order <=> loaded.order;
  return std::nullopt;
}

Result<StartingPoint> StartingPoint::find(Scanner& scanner, const WatchOptions& options) {
  StartingPoint start;
  if (options.all) start.time_ = Timestamp{INT64_MIN};
  if (!options.after) return start;
  start.path_ = *options.after;
  start.step_ = step_named_by(start.path_);
  std::optional<Timestamp> next_step;  // When the first higher step was begun.
  bool any = false;
  bool any_in_its_series = false;
  TRY(scanner.scan_all([&](const Sighting& one) {
    const Checkpoint& checkpoint = one.checkpoint;
    any = true;
    any_in_its_series = any_in_its_series || start.step_.compare(one);
    if (is_named_by(one, start.path_)) {
      start.was_overwritten_ = checkpoint.is_overwritten();
      start.is_there_ =
          checkpoint.state != State::saving || start.was_overwritten_ || start.step_.order.empty();
      start.path_ = one.path();
      start.time_ = one.rank;
    } else if (start.time_ == one.rank) {
      start.tied_.insert(one.path());
    } else if (start.step_.compare(one) == std::strong_ordering::less) {
      next_step = std::min(next_step.value_or(checkpoint.begun()), checkpoint.begun());
    }
    return false;
  }));
  if (!start.time_) start.time_ = TRY(scanner.time_of_removed(start.path_));
  // The last daemon's watch gave out that path, so it is no mistake if it is gone.
  if (!start.time_ && start.step_.order.empty() && options.resume == 0) {
    return fail(Errc::invalid, "--after: {} is no checkpoint, and its name has no step",
                start.path_.empty() ? "the directory itself" : printable(start.path_));
  }
  start.fits_nothing_ = any && !any_in_its_series && !start.time_;
  if (!start.time_) start.time_ = next_step;
  return start;
}

bool StartingPoint::precedes(const Sighting& sighting) const {
  if (is_there_ && sighting.path() == path_) return false;
  const std::optional<std::strong_ordering> by_step = step_.compare(sighting);
  const bool in_turn = is_there_ && (was_overwritten_ || sighting.checkpoint.is_overwritten());
  if (by_step && !in_turn) return by_step == std::strong_ordering::less;
  return time_ && (sighting.rank > *time_ || tied_.contains(sighting.path()));
}

}  // namespace ckptfs::checkpoints
