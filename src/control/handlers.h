#pragma once

#include <nlohmann/json.hpp>

#include "ckptfs/control/commands.h"
#include "ckptfs/fs/records.h"

namespace ckptfs::control {

Result<Json> run_status(const Context& context, const Json& request);
Result<Json> run_sync(const Context& context, const Json& request);
Result<Json> run_du(const Context& context, const Json& request);
Result<Json> run_gc(const Context& context, const Json& request);
Result<Json> run_check(const Context& context, const Json& request);

// False unless the request sets it to true.
bool flag(const Json& request, const char* name);

// The file that the request names, or else the directory that it came through.
InodeId subject_of(const Context& context, const Json& request);

// Visits each regular file at or below `start` with its committed content.
using VisitFile = std::function<Status(const std::string& path, const fs::Inode& inode,
                                       const Result<store::ContentPtr>& content)>;
Status for_each_file(const Context& context, InodeId start, const VisitFile& visit);

}  // namespace ckptfs::control
