#pragma once

#include "checkpoints/survey/survey.h"
#include "ckptfs/history/request_context.h"

// Shared by the commands: finding the starting directory, and descending from it.
namespace ckptfs::checkpoints {

constexpr int kMaxRunDepth = 64;

// If the requested directory is a checkpoint, start at its parent, to judge it with its series.
struct Start {
  Entry directory;
  std::string only;             // In that case, the checkpoint's name in `directory`.
  std::optional<Survey> alone;  // Set instead if the parent is not live or not readable.
};
Result<Start> start_of(const Context& context, const history::RequestContext& command);

// Surveys, and does so again after a short wait if a running writer is about to decide a state.
Result<Survey> survey_when_decided(const Context& context, const history::RequestContext& command,
                                   const Entry& directory, const Scope& scope,
                                   const std::function<bool(const Survey&)>& is_worth_waiting);

// Whether the directory may hold a checkpoint at any depth, and the caller can read it.
bool is_worth_entering(const history::RequestContext& command, const Entry& directory);

// See kRestartAttribute. Zero if there was none.
Result<Timestamp> restart_of(const Context& context, const Entry& directory);

CheckpointInfo info_of(const Checkpoint& checkpoint, const std::string& directory);

}  // namespace ckptfs::checkpoints
