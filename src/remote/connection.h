#pragma once

#include "ckptfs/remote/options.h"
#include "label.h"

namespace ckptfs::remote {

// The way to one store's bucket, through the cipher if it has one. Thread-safe once it is unlocked.
class Connection {
 public:
  // Makes no request.
  static Result<std::unique_ptr<Connection>> prepare(Disk& disk, Link link, const Options& options);

  // For a link without a label: each gives it one.
  Status create_label(Label label);
  Status fetch_label();

  // Errc::denied unless the key file is the label's.
  Status unlock();

  // That the prefix holds this very store. A server is asked only until it has once said so.
  Status verify(bool patiently = false);

  Status check_conditional_writes();

  const Link& link() const { return link_; }
  const blob::Traffic& traffic() const { return traffic_; }

  // A call is one attempt on the first, and as many as fit in patience() on the second.
  blob::Bucket& bucket() { return sealed_ ? *sealed_ : *plain_; }
  blob::Bucket& patient_bucket() { return *patient_; }
  std::chrono::seconds patience() const { return 6 * link_.s3.timeout; }

  void lose_patience() { impatient_.request(); }
  blob::Stop& stop() { return stop_; }  // Also ends requests that are under way.

 private:
  explicit Connection(Link link) : link_(std::move(link)) {}
  std::unique_ptr<blob::Bucket> briefly_patient();
  Result<Label> read_label(blob::Bucket& from) const;

  Link link_;
  blob::Traffic traffic_;
  blob::Stop stop_;
  blob::Stop impatient_;
  std::unique_ptr<blob::Bucket> plain_;
  std::unique_ptr<blob::Bucket> sealed_;
  std::unique_ptr<blob::Bucket> patient_;
  std::atomic<bool> verified_ = false;
};

}  // namespace ckptfs::remote
