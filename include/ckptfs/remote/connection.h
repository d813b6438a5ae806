#pragma once

#include "ckptfs/remote/identity.h"
#include "ckptfs/remote/options.h"

namespace ckptfs::remote {

// The way to one store's bucket, through the cipher if it has one. Thread-safe once it is unlocked.
class Connection {
 public:
  // Makes no request.
  static Result<std::unique_ptr<Connection>> prepare(Disk& disk, BucketConfig config,
                                                     const Options& options);

  // For a config without a identity: each gives it one.
  Status create_identity(StoreIdentity identity);
  Status fetch_identity();

  // Errc::denied unless the key file is the identity's.
  Status unlock();

  // That the prefix holds this very store. A server is asked only until it has once said so.
  Status verify(bool patiently = false);

  Status check_conditional_writes();

  const BucketConfig& config() const { return config_; }
  const blob::Traffic& traffic() const { return traffic_; }

  // A call is one attempt on the first, and as many as fit in patience() on the second.
  blob::Bucket& bucket() { return sealed_ ? *sealed_ : *plain_; }
  blob::Bucket& patient_bucket() { return *patient_; }
  std::chrono::seconds patience() const { return patience_; }

  void stop_retrying() { no_more_retries_.cancel(); }
  const Cancellation& no_more_retries() const { return no_more_retries_; }
  Cancellation& stop() { return stop_; }  // Also ends requests that are under way.

 private:
  explicit Connection(BucketConfig config) : config_(std::move(config)) {}
  std::unique_ptr<blob::Bucket> briefly_patient();
  Result<StoreIdentity> read_identity(blob::Bucket& from) const;

  BucketConfig config_;
  std::chrono::seconds patience_{};
  blob::Traffic traffic_;
  Cancellation stop_;
  Cancellation no_more_retries_;
  std::unique_ptr<blob::Bucket> plain_;
  std::unique_ptr<blob::Bucket> sealed_;
  std::unique_ptr<blob::Bucket> patient_;
  std::atomic<bool> verified_ = false;
};

}  // namespace ckptfs::remote
