#pragma once

#include "runs.h"

namespace ckptfs::checkpoints {

struct ThinStep {
  const Checkpoint* checkpoint = nullptr;
  std::string why_kept;         // Empty if it is thinned.
  std::set<std::string> paths;  // What goes, from the run's directory.
  std::vector<const File*> files;
};

// One step for each checkpoint that lies in the directory.
Result<std::vector<ThinStep>> plan_thinning(const Context& context,
                                            const history::RequestContext& command,
                                            const Entry& directory, const Survey& survey,
                                            const ThinOptions& options);

}  // namespace ckptfs::checkpoints
