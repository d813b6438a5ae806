#pragma once

#include "ask.h"

// What history's commands share.
namespace ckptfs::cli {

inline Parameter directory_parameter() { return positional("DIR", "A directory in a mount"); }
inline Parameter reference_parameter() {
  return positional("REF", "A version's number, latest, or a snapshot's name");
}
inline Parameter dry_run_flag() { return flag("--dry-run", "Only say what it would do"); }

inline Parameter partial_flag() {
  return flag("--partial", "Go on without what has expired, or what you may not read");
}

// "3min ago".
std::string age_text(const Json& listed);

// "doubtful: it lacks ...", of a checkpoint.
std::string state_text(const Json& listed);

// If a checkpoint has the field "unread".
void tell_if_unread(const Json& listed);

// In quotes if a shell would need them.
std::string shell_word(const std::string& text);

// The fields "changes" and "change_count".
void print_changes(const Json& result);

// "imported 3 files (2 MiB); the store had 1 file (1 MiB) already".
void print_copied(const Json& result, std::string_view verb, std::string_view destination);

inline void tell_if_dry_run(const Json& result) {
  if (result["dry_run"] == true) tell("that was a dry run; nothing has changed");
}

// How to undo what was done to `directory`, if the result has a version for that.
void tell_how_to_undo(const Arguments& arguments, const Json& result);

}  // namespace ckptfs::cli
