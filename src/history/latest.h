#pragma once

#include "survey.h"

namespace ckptfs::history {

// `latest` and `heal` look this many directories down.
constexpr int kMaxRunDepth = 8;

// The highest step of each series; of those, one that a job would resume from, then the newest.
const Checkpoint* newest_complete(const Survey& survey);

}  // namespace ckptfs::history
