#pragma once

#include "ckptfs/history/entry.h"
#include "ckptfs/history/policy.h"
#include "ckptfs/kv/tables.h"

// What history keeps for each directory. docs/internals/format.md gives the bytes.
namespace ckptfs::history {

// A directory's tree as of when its journal was last emptied. Versions are made from it.
struct Head {
  Tree tree;
  uint64_t last_version = 0;
  uint64_t last_interrupted = 0;
  uint64_t expires_at = 0;  // When expiry is next due here, in seconds since 1970.
  bool built = false;       // While false, the parent's trees omit the directory.
};

Result<Head> load_head(kv::Reader& reader, InodeId directory);
Result<Head> decode_head(std::string_view value);
void save_head(kv::Transaction& transaction, InodeId directory, const Head& head);
Status remove_head(kv::Transaction& transaction, InodeId directory);

constexpr uint64_t kExpiryDueNow = 1;

// Schedules the directory's next expiry; zero means never. The caller must save `head`.
void set_expiry(kv::Transaction& transaction, InodeId directory, Head& head, uint64_t time);
Result<std::vector<std::pair<uint64_t, InodeId>>> next_expiries(kv::Reader& reader, size_t limit);

enum class Reason : uint8_t { settled, before_loss, unmount, snapshot, restore, heal, killed };
std::string_view describe(Reason reason);

inline constexpr std::array kVersionTables = {kv::Table::version, kv::Table::snapshot,
                                              kv::Table::interrupted, kv::Table::set_aside};

// A version, a snapshot, an interrupted file or what a healing set aside; `table` says which.
struct VersionRecord {
  kv::Table table = kv::Table::version;
  InodeId directory;
  uint64_t number = 0;  // For a snapshot, tells apart those with the same path and name.
  std::string path;     // For a snapshot of a removed directory: its path from `directory`.
  std::string name;     // A snapshot's.

  Timestamp time;
  Reason reason = Reason::settled;
  TreeId source;  // The head that a version was made from.
  Entry root;

  // The record's name and folder under `.ckptfs`.
  std::string listed_name() const;
  std::string_view folder() const;
};

// These retain and release the record's root.
Status add_record(kv::Transaction& transaction, const VersionRecord& record);
Status drop_record(kv::Transaction& transaction,
                   const VersionRecord& record);  // Fine if it is gone already.

// False once the record has been dropped, even if another has taken its name.
Result<bool> still_exists(kv::Reader& reader, const VersionRecord& record);
Result<std::optional<VersionRecord>> find_record(kv::Reader& reader, kv::Table table,
                                                 InodeId directory, uint64_t number);
Result<std::vector<VersionRecord>> list_records(kv::Reader& reader, kv::Table table,
                                                InodeId directory);
Status for_each_record(kv::Reader& reader, kv::Table table,
                       const std::function<Status(VersionRecord)>& visit);
Result<std::optional<VersionRecord>> newest_version(kv::Reader& reader, InodeId directory);

Result<PolicyFields> load_policy(kv::Reader& reader, InodeId directory);
void save_policy(kv::Transaction& transaction, InodeId directory, const PolicyFields& fields);
Result<std::vector<std::pair<InodeId, PolicyFields>>> all_policies(kv::Reader& reader);

}  // namespace ckptfs::history
