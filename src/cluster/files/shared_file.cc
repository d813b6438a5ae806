#include "announcements.h"
#include "changed_ranges.h"
#include "ckptfs/cluster/shared_tree.h"
#include "leftovers.h"

namespace ckptfs::cluster {
namespace {

using fs::Writing;

// Announces that a file is being written, and tracks its changes so that they can be made again on
// top of another mount's commit.
class SharedFile final : public fs::FileHook {
 public:
  SharedFile(SharedEngine& engine, InodeId id) : engine_(engine), id_(id) {}

  Status before_write(uint64_t from, uint64_t to, bool appends) override {
    Lock lock(mutex_);
    return changes_.note_write(from, to, appends);
  }

  void before_resize(uint64_t old_size, uint64_t size) override {
    Lock lock(mutex_);
    changes_.note_resize(old_size, size);
  }

  void before_seal(uint64_t size) override {
    Lock lock(mutex_);
    changes_.note_seal(size);
  }

  void start_over(uint64_t size) override {
    Lock lock(mutex_);
    changes_ = ChangedRanges(size);
  }

  std::string save_changes() override {
    Lock lock(mutex_);
    return changes_.encode();
  }

  Status load_changes(std::string_view saved) override {
    Lock lock(mutex_);
    changes_ = TRY(ChangedRanges::decode(saved));
    return {};
  }

  void assume_announced() override { announced_ = true; }

  bool needs_announcing() const override { return !announced_; }

  Result<std::optional<fs::Inode>> announce(bool may_be_log, bool truncating) override {
    const Announcement own{.is_log = may_be_log && only_appended(), .truncating = truncating};
    fs::Inode inode;
    TRY(engine_.transact([&](kv::Transaction& transaction) -> Status {
      inode = TRY(cluster::announce(transaction, engine_, id_, own)).inode;
      return {};
    }));
    announced_ = true;
    return inode;
  }

  bool is_stale(const fs::Inode& stored, ContentId base) const override {
    return stored.content != base;
  }

  Status rebase(store::FileWriter& bytes, const store::ContentPtr& newer) override {
    // The last commit may have landed, and an append must not be applied twice.
    if (in_doubt_) return fail(Errc::io, "the database was lost during a commit; close the file");
    return bytes.reset(newer, [&](uint64_t size, const store::FileWriter::Apply& apply) -> Status {
      Lock lock(mutex_);
      ChangedRanges rebased = changes_;  // A copy, so that a failure changes nothing.
      TRY(apply(rebased.rebase(size_of(newer), size)));
      changes_ = std::move(rebased);
      return {};
    });
  }

  Result<bool> in_commit(kv::Transaction& transaction, Writing afterwards) override {
    std::optional<Announcement> own;
    if (afterwards != Writing::no) own = {.is_log = afterwards == Writing::log};
    return TRY(cluster::announce(transaction, engine_, id_, own)).has_gap;
  }

  void after_commit(const Status& outcome, Writing afterwards) override {
    in_doubt_ = outcome.is(Errc::unavailable) || (in_doubt_ && !outcome);
    if (!outcome) return;
    announced_ = afterwards != Writing::no;
    Lock lock(mutex_);
    changes_.note_commit();
  }

  Status last_close() override {
    if (!announced_) return {};
    TRY(engine_.transact([&](kv::Transaction& transaction) -> Status {
      TRY(in_commit(transaction, Writing::no));
      return {};
    }));
    announced_ = false;
    return {};
  }

 private:
  bool only_appended() {
    Lock lock(mutex_);
    return changes_.only_appended();
  }

  SharedEngine& engine_;
  const InodeId id_;
  std::atomic<bool> announced_ = false;
  bool in_doubt_ = false;  // Whether the last commit landed is unknown.
  Mutex mutex_;
  ChangedRanges changes_ GUARDED_BY(mutex_){0};
};

class SharedFiles final : public fs::Sharing {
 public:
  explicit SharedFiles(SharedEngine& engine) : engine_(engine) {}

  std::unique_ptr<fs::FileHook> hook_for(InodeId id) override {
    return std::make_unique<SharedFile>(engine_, id);
  }

  Status created(kv::Transaction& transaction, InodeId id) override {
    TRY(announce(transaction, engine_, id, Announcement()));
    return {};
  }

  Result<Writing> writing_elsewhere(kv::Reader& reader, InodeId id) override {
    return cluster::writing_elsewhere(reader, engine_, id);
  }

  Result<std::vector<fs::FileInProgress>> unfinished_elsewhere() override {
    return cluster::unfinished_elsewhere(engine_, engine_);
  }

  Status forget_dead_writers(const Cancellation& cancellation) override {
    TRY(engine_.gather_pins(cancellation));  // Each mount has then answered, or is evicted.
    return clear_up_after_the_dead(engine_);
  }

 private:
  SharedEngine& engine_;
};

}  // namespace

std::unique_ptr<fs::Sharing> shared_files(SharedEngine& engine) {
  return std::make_unique<SharedFiles>(engine);
}

}  // namespace ckptfs::cluster
