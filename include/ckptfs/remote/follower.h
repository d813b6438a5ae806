#pragma once

#include "ckptfs/fs/sharing.h"
#include "ckptfs/kv/coordinator.h"
#include "ckptfs/remote/remote_packs.h"

namespace ckptfs::remote {

// A read-only copy of the store in a bucket. It writes nothing there, and its writer does not know
// of it. docs/followers.md is the manual. Thread-safe.
class Follower {
 public:
  // `engine` has been through attach(), just now if `is_fresh`. With Start::look, the tree stays as
  // it is at opening, and only the places of chunks follow the writer.
  static Result<std::unique_ptr<Follower>> open(const Local& local, kv::Engine& engine,
                                                const Options& options, bool is_fresh);
  ~Follower();

  // The layers above must use these. The engine discards what they write.
  kv::Engine& engine();
  store::PackStore& packs();
  kv::Coordinator& coordinator();
  fs::Sharing& sharing();

  // `before_loss` runs before each change that removes or overwrites a file, on the tree without
  // it.
  using BeforeLoss = std::function<void(std::span<const InodeId> sorted_files)>;
  void start(BeforeLoss before_loss);
  void stop();

  // Returns once the tree has all that the bucket had at the call.
  Status catch_up(const Cancellation& cancellation);

  // How long after `time` the writer is known to have changed nothing that this copy lacks.
  double seconds_since(Timestamp time) const;

  State state() const;

  // From now on, no read waits for the bucket to come back.
  void stop_waiting();

 private:
  struct Parts;
  explicit Follower(std::unique_ptr<Parts> parts);

  const std::unique_ptr<Parts> parts_;
};

}  // namespace ckptfs::remote
