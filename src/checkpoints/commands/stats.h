#pragma once

#include "ckptfs/tensors/catalog.h"
#include "runs.h"

// The values in a checkpoint's tensors.
namespace ckptfs::checkpoints {

// For the checkpoints of one series, in order.
class SeriesStats {
 public:
  SeriesStats(const Context& context, const history::RequestContext& command)
      : context_(context), command_(command) {}

  // What cannot be read is told in the result. Only cancellation and outages fail.
  Result<Stats> next(const Checkpoint& checkpoint, bool weights_only);
  Result<tensors::Catalog> catalog_of(const Checkpoint& checkpoint) const;

 private:
  Result<Stats> measure(const tensors::Catalog& catalog, bool weights_only) const;

  const Context& context_;
  const history::RequestContext& command_;
  tensors::Catalog previous_;
};

}  // namespace ckptfs::checkpoints
