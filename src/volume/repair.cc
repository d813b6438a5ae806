#include "ckptfs/volume/repair.h"

#include <filesystem>

#include "ckptfs/base/units.h"
#include "ckptfs/history/inspect.h"
#include "ckptfs/kv/rocks_engine.h"
#include "ckptfs/store/pack_store.h"
#include "ckptfs/store/packs.h"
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

Status mend_records(kv::Engine& engine, store::PackStore& packs, bool dry_run, Repaired& repaired) {
  SimulatingEngine simulation(engine);
  kv::Engine& target = dry_run ? static_cast<kv::Engine&>(simulation) : engine;
  const uint64_t rebuilt = TRY(store::rebuild_records(target, packs));
  repaired.mended_records = rebuilt + TRY(mend_counts(target));
  repaired.unknown_packs = TRY(store::count_unknown_packs(engine, packs, dry_run));
  return {};
}

class Repair {
 public:
  Repair(Disk& disk, const Folder& folder, const RepairOptions& options)
      : folder_(folder),
        options_(options),
        space_(disk, folder.path()),
        folders_{disk, space_, folder.database_path(), folder.backups_path()},
        packs_(store::local_packs(disk, folder.packs_path(), space_)) {}

  Result<Repaired> run() {
    Result<std::unique_ptr<kv::LocalEngine>> engine = open_and_verify(folders_);
    if (engine.is(Errc::corrupt) || engine.is(Errc::io)) {
      repaired_.fault = engine.error().message;
      const Status replaced = replace_database();
      std::error_code ignored;
      std::filesystem::remove_all(folders_.database + ".new", ignored);
      TRY(replaced);
      if (options_.dry_run) return repaired_;
      engine = open_and_verify(folders_);
    }
    if (!engine) return Failure(engine.error());
    if (repaired_.fault.empty()) TRY(check_against_packs(**engine, kv::Rebuilt::Loss::none));
    TRY(mend(**engine));
    return repaired_;
  }

 private:
  Result<std::unique_ptr<kv::LocalEngine>> open_and_verify(const kv::RocksFolders& folders) {
    auto engine = TRY(kv::open_rocks_engine(folders, kv::Opening::existing, health_));
    TRY(engine->verify());
    return engine;
  }

  Status replace_database() {
    const Result<kv::Rebuilt> rebuilt = kv::rebuild_database(folders_);
    if (!rebuilt) {
      return fail(rebuilt.error().code, "{}, and it cannot be restored: {}{}", repaired_.fault,
                  rebuilt.error().message, folder_.has_bucket() ? kRecoverInstead : "");
    }
    repaired_.came_back_to = rebuilt->moment;
    {
      const auto database = TRY(open_and_verify({folders_.disk, space_, rebuilt->directory, ""}));
      TRY(check_against_packs(*database, rebuilt->loss));
      if (options_.dry_run) return mend(*database);
    }
    repaired_.set_aside = TRY(kv::replace_database(folders_, *rebuilt));
    return {};
  }

  // Fails if the database has gone back in time, unless that is allowed.
  Status check_against_packs(kv::Engine& engine, kv::Rebuilt::Loss loss) {
    const std::vector<PackId> packs = TRY(packs_->list());
    repaired_.rolls_back = loss == kv::Rebuilt::Loss::some;
    if (const Status level = store::check_not_rolled_back(engine, packs); !level) {
      if (repaired_.fault.empty()) repaired_.fault = level.error().message;
      repaired_.rolls_back = true;
    }
    for (const PackId id : loss == kv::Rebuilt::Loss::unknown ? packs : std::vector<PackId>()) {
      if (!TRY(store::recorded_size(engine, id))) repaired_.rolls_back = true;
    }
    // The bucket may have commits that the database lacks, and going on would fork its log.
    if (repaired_.rolls_back && folder_.has_bucket())
      return fail(Errc::corrupt, "{}, and its backup lacks commits{}", repaired_.fault,
                  kRecoverInstead);
    if (!repaired_.rolls_back || options_.dry_run || options_.allow_rollback) return {};
    return fail(Errc::corrupt,
                "{}. A repair would lose the latest changes, so nothing was done; --dry-run says "
                "more, and --allow-rollback accepts the loss",
                repaired_.fault);
  }

  Status mend(kv::LocalEngine& engine) {
    if (!options_.dry_run && folder_.version() == kFormatVersion) TRY(engine.start_backup());
    return folder_.has_bucket() ? Status()
                                : mend_records(engine, *packs_, options_.dry_run, repaired_);
  }

  static constexpr const char* kRecoverInstead = "; use ckptfs recover into a new folder";

  const Folder& folder_;
  const RepairOptions options_;
  Health health_;
  DiskSpace space_;
  const kv::RocksFolders folders_;
  const std::unique_ptr<store::PackStore> packs_;
  Repaired repaired_;
};

}  // namespace

Result<Repaired> repair(Disk& disk, const Folder& folder, const RepairOptions& options) {
  return Repair(disk, folder, options).run();
}

Result<Repaired> repair_shared(Volume& volume, const RepairOptions& options, Progress& progress) {
  // A restored database lists the mounts of its time. Gathering waits until those are evicted.
  TRY(volume.coordinator().gather_pins(progress));
  for (const cluster::Member& member :
       TRY(volume.members()).value_or(std::vector<cluster::Member>())) {
    if (member.is_this_one) continue;
    return fail(Errc::busy, "--repair needs the store to itself, but process {} on {} has it {}",
                member.membership.process, printable(member.membership.host),
                printable(member.membership.purpose));
  }
  Repaired repaired;
  TRY(mend_records(volume.records(), volume.packs(), options.dry_run, repaired));
  return repaired;
}

}  // namespace ckptfs::volume
