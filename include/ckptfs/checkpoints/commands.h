#pragma once

#include <map>

#include "ckptfs/checkpoints/checkpoints.h"
#include "ckptfs/history/commands.h"

// What people ask about checkpoints. Each acts with the caller's permissions. Paths are relative to
// the request's directory, and empty for that itself.
namespace ckptfs::checkpoints {

enum class State { complete, saving, unfinished, damaged, doubtful };
std::string_view describe(State state);

struct Listed {
  std::string path;  // What a framework is given to load it.
  std::optional<uint64_t> step;
  State state = State::complete;
  std::string reason;
  uint64_t files = 0;
  uint64_t bytes = 0;
  Timestamp time;
};

// In and below the directory; each series oldest first.
Status list(Checkpoints& checkpoints, const history::Request& request,
            const std::function<void(const Listed&)>& found);

struct Latest {
  static constexpr size_t kMaxPassedOver = 8;

  std::optional<std::string> path;  // None if no checkpoint is complete.
  std::vector<Listed> passed_over;  // Some that are newer. With no path, empty if there is none.
};

// A pattern is a glob for the name or the path. An empty one matches all.
Result<Latest> latest(Checkpoints& checkpoints, const history::Request& request,
                      const std::string& pattern);

// By the number of each version of the directory that has one.
Result<std::map<uint64_t, std::string>> latest_of_versions(Checkpoints& checkpoints,
                                                           const history::Request& request);

struct Healing {
  enum class Action { restored, removed, repointed, left };

  Action action;
  std::string path;
  std::string reason;
  uint64_t version = 0;              // That it was restored from.
  std::vector<std::string> changed;  // Every file and directory.
};
std::string_view describe(Healing::Action action);

// Both are zero if nothing was changed.
struct Healed {
  uint64_t number = 0;        // For undo_healing().
  uint64_t undo_version = 0;  // Of the whole directory as it was before.
};

Result<Healed> heal(Checkpoints& checkpoints, const history::Request& request,
                    const std::function<void(const Healing&)>& done);

// Puts back the paths that a healing changed, unless any has been changed again.
Status undo_healing(Checkpoints& checkpoints, const history::Request& request, uint64_t number,
                    const history::OnDifference& made);

}  // namespace ckptfs::checkpoints
