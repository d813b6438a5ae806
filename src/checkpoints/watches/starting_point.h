#pragma once

#include "ckptfs/checkpoints/watch.h"
#include "scanner.h"

namespace ckptfs::checkpoints {

// A step in one series, which need not exist.
struct Step {
  std::string directory_path;
  std::set<std::string> series;
  std::vector<uint64_t> order;  // Empty if there is no such step.

  // None for a checkpoint of another series.
  std::optional<std::strong_ordering> compare(const Sighting& other) const;
};

// Says which of the checkpoints that are there when a watch begins count for it.
class StartingPoint {
 public:
  static Result<StartingPoint> find(Scanner& scanner, const WatchOptions& options);

  bool precedes(const Sighting& sighting) const;
  // Whether a step was named, and there are checkpoints, but none of its series.
  bool fits_nothing() const { return fits_nothing_; }
  bool is_now() const { return !time_ && step_.order.empty(); }

  // The step that was named, if the job has yet to get there: lower steps do not count later
  // either.
  Step step_to_come() const { return is_there_ ? Step() : step_; }

 private:
  Step step_;
  bool fits_nothing_ = false;
  bool is_there_ = false;
  bool was_overwritten_ = false;
  std::string path_;
  std::optional<Timestamp> time_;  // What has a later rank counts. None if nothing does.
  std::set<std::string> tied_;     // The paths with that rank which a scan finds later.
};

}  // namespace ckptfs::checkpoints
