#pragma once

#include "ckptfs/history/commands.h"
#include "handlers.h"

// What the commands of history and of checkpoints share.
namespace ckptfs::admin {

constexpr size_t kMaxChangesListed = 100000;

history::Request request_of(const Context& context, const Json& request);

history::RestoreOptions restore_options_of(const Json& request);
Json json_of(const history::VersionInfo& listed);
inline Json or_null(uint64_t number) { return number == 0 ? Json() : Json(number); }
int64_t age_seconds(Timestamp time);
Json json_of_names(const std::vector<std::string>& names);
history::OnDifference into(Listing& changes);

}  // namespace ckptfs::admin
