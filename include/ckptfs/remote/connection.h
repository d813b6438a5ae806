#pragma once

#include "ckptfs/blob/sealed_bucket.h"
#include "ckptfs/remote/identity.h"
#include "ckptfs/remote/options.h"

namespace ckptfs::remote {

// The connection to a store's bucket, with encryption if it has a key. Thread-safe after unlock().
class Connection {
 public:
  // Makes no request.
  static Result<std::unique_ptr<Connection>> prepare(Disk& disk, BucketConfig config,
                                                     const Options& options);

  // For a config without an identity: either call gives it one.
  Status create_identity(StoreIdentity identity);
  Status fetch_identity();

  // Loads the key, if any. Errc::denied if it does not match the identity's fingerprint.
  Status unlock();

  // Checks that the prefix holds this store. A server's first confirmation is remembered.
  Status verify(bool patiently = false);

  // Errc::unsupported if the server lets two requests create one object. Writes and removes one.
  Status check_conditional_writes();

  // Checks that the server answers now, and takes these credentials.
  Status probe() const;

  const BucketConfig& config() const { return config_; }
  const std::optional<blob::Keys>& keys() const { return keys_; }
  const blob::Traffic& traffic() const { return traffic_; }

  // bucket() makes one attempt per call; patient_bucket() retries for up to patience().
  blob::Bucket& bucket() { return sealed_ ? *sealed_ : *plain_; }
  blob::Bucket& patient_bucket() { return *patient_; }
  std::chrono::seconds patience() const { return patience_; }

  // For a write that a save waits for. Retries an outage for 5 times the patience, and a refusal
  // for the patience, since keys get renewed. `on_error` hears of each failed attempt.
  Status persist(
      const std::function<Status()>& attempt,
      const std::function<void(const Error&)>& on_error = [](const Error&) {}) const;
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
  blob::CloudBucket* cloud_ = nullptr;  // `plain_`, if it is one.
  std::optional<blob::Keys> keys_;
  std::unique_ptr<blob::Bucket> sealed_;
  std::unique_ptr<blob::Bucket> patient_;
  std::atomic<bool> verified_ = false;
};

}  // namespace ckptfs::remote
