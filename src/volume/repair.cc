#include "ckptfs/volume/repair.h"

#include <filesystem>

#include "ckptfs/history/inspect.h"
#include "ckptfs/kv/rocks_engine.h"
#include "ckptfs/store/pack_store.h"
#include "ckptfs/store/rebuild.h"

namespace ckptfs::volume {
namespace {

// Runs transactions, and keeps none of their writes.
class SimulatingEngine final : public kv::Engine {
 public:
  explicit SimulatingEngine(kv::Reader& reader) : reader_(reader) {}

  Result<std::optional<std::string>> get(std::string_view key) override { return reader_.get(key); }
  Result<std::vector<kv::Row>> scan(const kv::Range& range, size_t limit) override {
    return reader_.scan(range, limit);
  }
  Status transact(const Body& body) override { return kv::simulate(reader_, body); }
  Status sync() override { return {}; }

 private:
  kv::Reader& reader_;
};

Result<uint64_t> mend_counts(kv::Engine& engine) {
  fs::Audit found = TRY(fs::audit(engine));
  TRY(history::audit_trees(engine, found));
  uint64_t recounted = 0;
  TRY(engine.transact([&](kv::Transaction& transaction) -> Status {
    for (const kv::Engine::Body& mend : found.mends) TRY(mend(transaction));
    recounted = TRY(store::recount_contents(transaction, found.content_references));
    return {};
  }));
  return found.mends.size() + recounted;
}

Result<uint64_t> mend(Disk& disk, const Folder& folder, const std::string& database, bool dry_run) {
  Health health;
  DiskSpace space(disk, folder.path());
  const auto engine = TRY(kv::open_rocks_engine(database, kv::IfMissing::fail, space, health));
  TRY(for_each(*engine, {"", "\xff"}, [](const kv::Row&) { return Status(); }));
  const auto packs = store::local_packs(disk, folder.packs_path(), space);
  if (database == folder.database_path())
    TRY(store::check_not_rolled_back(*engine, TRY(packs->list())));
  SimulatingEngine simulation(*engine);
  kv::Engine& target = dry_run ? static_cast<kv::Engine&>(simulation) : *engine;
  const uint64_t rebuilt = TRY(store::rebuild_records(target, *packs));
  return rebuilt + TRY(mend_counts(target));
}

Status remove_tree(const std::string& path) {
  std::error_code problem;
  std::filesystem::remove_all(path, problem);
  return problem ? fail_errno(problem.value(), "cannot remove " + path) : Status();
}

}  // namespace

Result<Repaired> repair(Disk& disk, const Folder& folder, bool dry_run) {
  if (folder.is_shared()) {
    return fail(Errc::unsupported, "a shared store is repaired from a backup of its database");
  }
  if (folder.has_bucket()) {
    return fail(Errc::unsupported,
                "a store with a bucket is repaired by ckptfs recover into a new folder");
  }
  const std::string database = folder.database_path();
  const Result<uint64_t> mended = mend(disk, folder, database, dry_run);
  if (!mended.is(Errc::corrupt)) return Repaired{.mended_records = TRY(mended)};

  // Restore under another name: until repaired, the backup would take newer packs for garbage.
  const std::string restored = database + ".new";
  TRY(remove_tree(restored));
  const Result<Timestamp> moment = kv::restore_rocks_backup(folder.backups_path(), restored);
  if (!moment) {
    return fail(moment.error().code, "{}, and it cannot be restored: {}", mended.error().message,
                moment.error().message);
  }
  Repaired repaired{mended.error().message, *moment};
  repaired.mended_records = TRY(mend(disk, folder, restored, false));
  if (dry_run) {
    TRY(remove_tree(restored));
    return repaired;
  }
  const std::string aside = fmt::format("{}.damaged-{}", database, wall_time().seconds);
  if (const Status moved = disk.rename(database, aside); !moved.is(Errc::not_found)) {
    TRY(moved);
    repaired.set_aside = aside;
  }
  TRY(disk.rename(restored, database));
  TRY(disk.sync_directory(folder.path()));
  return repaired;
}

}  // namespace ckptfs::volume
