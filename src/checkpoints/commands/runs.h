#pragma once

#include "checkpoints/survey/survey.h"
#include "ckptfs/history/request_context.h"

// What the commands share: where they begin, and how they go down from there.
namespace ckptfs::checkpoints {

constexpr int kMaxRunDepth = 64;

// A directory that is itself a checkpoint is judged beside its series, so from its parent.
struct Start {
  Entry directory;
  std::string only;             // Its name there, if so.
  std::optional<Survey> alone;  // If it has no parent that the caller may see.
};
Result<Start> start_of(const Context& context, const history::RequestContext& command);

// Waits a moment, and looks again, if a living writer's next step will decide a checkpoint's state.
Result<Survey> survey_when_decided(const Context& context, const history::RequestContext& command,
                                   const Entry& directory, const Scope& scope,
                                   const std::function<bool(const Survey&)>& is_worth_waiting);

// Whether a checkpoint may lie in or below it, where the caller could see it.
bool is_worth_entering(const history::RequestContext& command, const Entry& directory);

CheckpointInfo info_of(const Checkpoint& checkpoint, const std::string& directory);

}  // namespace ckptfs::checkpoints
