#pragma once

#include <span>

#include "ckptfs/history/entry.h"
#include "ckptfs/history/policy.h"
#include "ckptfs/kv/tables.h"

// What history keeps for each directory. docs/internals/format.md gives the bytes.
namespace ckptfs::history {

// A directory's latest run of removals, such as one `rm -r` makes.
struct Sweep {
  Timestamp began;
  Timestamp last;
  Timestamp modified;  // The directory's mtime before it.
  fs::WriterId remover;
  uint32_t thread = 0;
};

// A directory's tree as of when its journal was last emptied. Versions are made from it.
struct Head {
  Tree tree;
  uint64_t last_version = 0;
  uint64_t last_interrupted = 0;
  uint64_t expires_at = 0;  // When expiry is next due here, in seconds since 1970.
  bool built = false;       // While false, the parent's trees omit the directory.
  uint64_t removals = 0;    // How many have ever been recorded here.
  Sweep sweep;
};

Result<Head> load_head(kv::Reader& reader, InodeId directory);
Result<Head> decode_head(std::string_view value);
void save_head(kv::Transaction& transaction, InodeId directory, const Head& head);
Status remove_head(kv::Transaction& transaction, InodeId directory);

constexpr uint64_t kExpiryDueNow = 1;

// Schedules the directory's next expiry; zero means never. The caller must save `head`.
void set_expiry(kv::Transaction& transaction, InodeId directory, Head& head, uint64_t time);
Result<std::vector<std::pair<uint64_t, InodeId>>> next_expiries(kv::Reader& reader, size_t limit);

enum class Reason : uint8_t {
  settled,
  before_loss,
  unmount,
  snapshot,
  restore,
  heal,
  killed,
  removed,
  overwritten
};
std::string_view describe(Reason reason);

inline constexpr std::array kVersionTables = {
    kv::Table::version,    kv::Table::snapshot, kv::Table::interrupted,    kv::Table::set_aside,
    kv::Table::superseded, kv::Table::trash,    kv::Table::pending_removal};
// A removal is pending until it is known to be superseded or trash.
inline constexpr std::array kRemovalTables = {kv::Table::trash, kv::Table::pending_removal,
                                              kv::Table::superseded};

// What is known of something that was removed or overwritten.
struct Removal {
  Timestamp began;  // For a directory, when the first of its entries went.
  fs::WriterId remover;
  uint32_t thread = 0;
  bool fleeting = false;     // Small and just made: it is kept only as a part of its directory.
  bool unassembled = false;  // A directory whose entries still have records of their own.
  bool whole = false;        // This and the series: for a superseded one.
  std::string series;
  std::optional<uint64_t> max_age;  // From the policy of a directory that has gone.
  PolicyFields policy;              // A removed directory's own, which comes back with it.
};

// A version, a snapshot, an interrupted file, what a healing set aside, or a removal; `table` says
// which.
struct VersionRecord {
  kv::Table table = kv::Table::version;
  InodeId directory;
  uint64_t number = 0;  // For a snapshot, tells apart those with the same path and name.
  std::string path;     // From `directory`, of a removal, or of a snapshot of anything else.
  std::string name;     // A snapshot's.

  Timestamp time;
  Reason reason = Reason::settled;
  TreeId source;  // The head that a version was made from.
  Entry root;

  std::optional<Removal> removal;

  // The record's name and folder under `.ckptfs`.
  std::string listed_name() const;
  std::string_view folder() const;
};

// These retain and release the record's root.
Status add_record(kv::Transaction& transaction, const VersionRecord& record);
Status drop_record(kv::Transaction& transaction,
                   const VersionRecord& record);  // Fine if it is gone already.

// `old` must have been read in this transaction. Its notes stay, so one with notes keeps its key.
Status replace_record(kv::Transaction& transaction, const VersionRecord& old,
                      const VersionRecord& record);
Result<bool> is_taken(kv::Reader& reader, const VersionRecord& record);  // Its key, by any record.
// The record as it is now. None once it has been dropped, even if another has taken its name.
Result<std::optional<VersionRecord>> reload(kv::Reader& reader, const VersionRecord& record);
// False once the record has been dropped, or has another tree.
Result<bool> still_exists(kv::Reader& reader, const VersionRecord& record);
Result<std::optional<VersionRecord>> find_record(kv::Reader& reader, kv::Table table,
                                                 InodeId directory, uint64_t number);
Result<std::vector<VersionRecord>> list_records(kv::Reader& reader, kv::Table table,
                                                InodeId directory);
Status for_each_record(kv::Reader& reader, kv::Table table,
                       const std::function<Status(VersionRecord)>& visit);
// The first `limit` with numbers from `begin` up to but not including `end`. Not for snapshots.
Result<std::vector<VersionRecord>> scan_records(kv::Reader& reader, kv::Table table,
                                                InodeId directory, size_t limit, uint64_t begin = 0,
                                                uint64_t end = UINT64_MAX);
// The names of one directory's snapshots under `.ckptfs/snapshots`, in the same order.
std::vector<std::string> listed_names(std::span<const VersionRecord> snapshots);

Result<std::optional<VersionRecord>> newest_version(kv::Reader& reader, InodeId directory);

Result<PolicyFields> load_policy(kv::Reader& reader, InodeId directory);
void save_policy(kv::Transaction& transaction, InodeId directory, const PolicyFields& fields);
Result<std::vector<std::pair<InodeId, PolicyFields>>> all_policies(kv::Reader& reader);

}  // namespace ckptfs::history
