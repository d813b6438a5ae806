#pragma once

#include "ckptfs/volume/volume.h"

namespace ckptfs::volume {

// Where a volume's records and packs are. The defaults are those of a store that is all on this
// machine. Thread-safe.
class Backend {
 public:
  // Opens the kind that the folder is, or that a fresh one is to be, and tunes `config` to it.
  static Result<std::unique_ptr<Backend>> open(const remote::Local& local, const Folder& folder,
                                               Config& config);
  virtual ~Backend() = default;

  virtual kv::Engine& engine() = 0;  // Durable as each transaction returns.
  virtual store::PackStore& packs() = 0;
  virtual kv::Coordinator& coordinator() { return solo_; }
  virtual fs::Sharing& sharing() { return no_sharing_; }
  // The version is the shared database's if there is one, or else the folder's.
  virtual Features features(const Folder& folder) const { return {.version = folder.version()}; }
  virtual Status upgrade() { return {}; }  // Before the folder's upgrade.
  // Null for a shared store.
  virtual kv::LocalEngine* database() { return nullptr; }
  // What opening the store anew would put right, if anything, and if it would work now.
  virtual std::optional<std::string> reason_to_reopen(const Health& health);

  // See checkpoints::Options.
  virtual double seconds_since(Timestamp time) const { return checkpoints::seconds_from_now(time); }

  // The backend may use the layers above it between attach() and detach().
  struct Above {
    fs::LiveFilesystem& files;
    checkpoints::Checkpoints& checkpoints;
    const kv::CommitQueue* queue;  // Null unless the volume is the sole writer.
  };
  virtual Status attach(const Above& /*above*/, const Config& /*config*/) { return {}; }
  virtual void detach() {}

  // See Volume for the rest.
  virtual bool may_reopen_files() const { return true; }
  virtual fs::Locks* locks() { return nullptr; }
  virtual Status free_garbage(const Cancellation& /*cancellation*/) { return {}; }
  virtual void add_to(Report& /*report*/) const {}
  virtual Result<std::optional<std::vector<cluster::Member>>> members() { return std::nullopt; }
  virtual std::optional<Timestamp> recovered_moment() const { return std::nullopt; }
  virtual bool has_joined() const { return false; }
  virtual Status wait_for_uploads(Progress& /*progress*/, bool /*gives_up*/) {
    return fail(Errc::invalid, "this store has no bucket; ckptfs init --blobs makes one that has");
  }
  // Asked only if the store has a bucket. By default, all that is durable is in it.
  virtual kv::UploadPosition upload_position(const std::vector<std::string>& /*keys*/) const {
    return {};
  }
  virtual void leave_uploads(bool /*leave*/) {}
  virtual Status finish_uploads() { return {}; }
  virtual void stop_waiting() {}

 private:
  kv::Coordinator solo_;
  fs::Sharing no_sharing_;
};

}  // namespace ckptfs::volume
