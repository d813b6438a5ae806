#pragma once

#include "ckptfs/base/handover.h"
#include "ckptfs/base/health.h"
#include "ckptfs/kv/coordinator.h"
#include "ckptfs/kv/database.h"

namespace ckptfs::cluster {

struct Membership {
  std::string host;
  uint64_t process = 0;
  std::string purpose;  // Finishes "process 12 has it ...".
  bool may_lead = false;
  // How long other mounts wait for a silent mount. The other intervals derive from this.
  std::chrono::milliseconds lease = std::chrono::seconds(30);
  const Health* health = nullptr;  // If it fails, another mount takes the lead.
  uint64_t format_version = 1;     // The newest the mount can read. See members_older_than().
  // A successor goes on as the same member, with its locks, unless that has been evicted.
  Handover* handover = &Handover::none();
};

struct Member {
  uint64_t id = 0;
  Membership membership;
  Timestamp joined;  // This and the next: by the database's clock.
  double seconds_left = 0;
  bool leads = false;
  bool is_this_one = false;
};

// Since the engine was opened.
struct DatabaseTraffic {
  uint64_t commits = 0;
  uint64_t conflicts = 0;
  uint64_t reads = 0;
};

// An engine on a database that many mounts share. Transactions are serializable, and durable when
// they return. They commit only while this mount has its lease, which a thread renews, and the
// database has all its commits. Once check() fails, only a new engine can go on. Calls wait for a
// database that is out of reach, and after a time fail with Errc::unavailable.
class SharedEngine : public kv::Engine, public kv::Coordinator {
 public:
  // The mount leaves when the engine is destroyed. The database must outlive the engine.
  static Result<std::unique_ptr<SharedEngine>> join(kv::Database& database, Membership membership);

  virtual Result<std::vector<Member>> members() = 0;  // The oldest first.
  virtual DatabaseTraffic traffic() const = 0;
  // Whether this is a successor that has kept its predecessor's place. It tells other mounts of its
  // pins only after start_answering(), by when it has them all again.
  virtual bool has_taken_over() const = 0;
  virtual void start_answering() = 0;

  // Whether check() fails, and the mount has told the database that it is gone.
  virtual bool has_left() const = 0;

  // From now on, no call waits for the database to come back.
  virtual void stop_waiting() = 0;
};

// The members that cannot read this format version, whether or not their leases have run out. If
// called in a transaction, it conflicts with any mount that joins before the commit.
Result<std::vector<uint64_t>> members_older_than(kv::Reader& reader, uint64_t format_version);

// Whether the key is a membership record, such as a lease or a mount's pins.
bool is_of_membership(std::string_view key);

}  // namespace ckptfs::cluster
