#pragma once

#include <nlohmann/json.hpp>

#include "ckptfs/admin/commands.h"
#include "ckptfs/fs/records.h"
#include "ckptfs/volume/volume.h"

namespace ckptfs::admin {

using Handler = Result<Json>(const Context& context, const Json& request);
Handler run_status, run_sync, run_prepare_unmount, run_restart, run_du, run_gc, run_check,
    run_export;
Handler run_versions, run_snapshot_create, run_snapshot_list, run_snapshot_delete, run_policy,
    run_prune;
Handler run_trash, run_undelete, run_purge;
Handler run_diff, run_restore, run_clone, run_ls, run_latest, run_wait, run_heal, run_thin;

Status check_writable(const Context& context);

// Accessors for a request's fields. A field of the wrong type counts as missing.
bool flag(const Json& request, const char* name);
std::optional<uint64_t> number(const Json& request, const char* name);
std::string bytes_field(const Json& request, const char* name);  // Sent as hexadecimal.

std::string utc_text(Timestamp time);
Result<Json> retired_packs(store::Inspector& inspector, store::Retired reason);

// A list in a result, truncated to `bound` items, with its full count.
struct Listing {
  size_t bound;
  uint64_t count = 0;
  Json items = Json::array();

  void add(Json item) {
    if (count++ < bound) items.push_back(std::move(item));
  }
};

// The live file that the request names, or else the directory that it came through.
Result<InodeId> subject_of(const Context& context, const Json& request);

// Visits each regular file at or below `start` with its committed content.
using VisitFile = std::function<Status(const std::string& path, const fs::Inode& inode,
                                       const Result<store::ContentPtr>& content)>;
Status for_each_file(const Context& context, InodeId start, const VisitFile& visit);

}  // namespace ckptfs::admin
