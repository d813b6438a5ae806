#pragma once

#include "checkpoints/survey/survey.h"

namespace ckptfs::checkpoints {

// The saves in a directory's versions which no complete one has yet replaced.
Result<history::Needed> last_saves_in(const Context& context, InodeId directory,
                                      bool space_is_short);

}  // namespace ckptfs::checkpoints
