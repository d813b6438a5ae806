#include "shared_packs.h"

#include "remote/replica/log_format.h"

namespace ckptfs::remote {
namespace {

class DirectUpload final : public blob::Upload {
 public:
  DirectUpload(Connection& connection, std::string name)
      : connection_(connection), name_(std::move(name)) {}

  Status append(Bytes bytes) override {
    CHECK(pack_.empty() || bytes.data() == std::to_address(pack_.end()));
    pack_ = pack_.empty() ? bytes : Bytes(pack_.data(), pack_.size() + bytes.size());
    return {};
  }

  Status finish() override { return upload_pack(connection_, name_, pack_); }

 private:
  Connection& connection_;
  const std::string name_;
  Bytes pack_;
};

}  // namespace

Status upload_pack(Connection& connection, const std::string& name, Bytes pack) {
  blob::Bucket& bucket = connection.patient_bucket();
  // While a folder is not mounted, the pack would land on this machine's own disk.
  const bool in_folder = !connection.config().folder.empty();
  if (in_folder) TRY(connection.verify());
  Status made = bucket.create(kPackFolder + name, pack);
  if (in_folder) TRY(connection.verify());
  if (!made.is(Errc::exists) || TRY(holds_pack(bucket, name, pack))) {
    return made.is(Errc::exists) ? Status() : made;
  }
  return fail(Errc::exists, "{} has another {} already; has the database gone back in time?",
              connection.config().location(), name);
}

Result<std::unique_ptr<blob::Upload>> SharedPacks::put(const std::string& name) {
  return std::make_unique<DirectUpload>(connection_, name);
}

Result<std::vector<std::string>> SharedPacks::list() {
  return connection_.patient_bucket().list(kPackFolder);
}

Status SharedPacks::remove(const std::string& name) {
  cache_.distrust(name);
  return connection_.patient_bucket().remove(kPackFolder + name);
}

// Each write asks, and a network filesystem would pass each question on.
std::optional<Capacity> SharedPacks::capacity_elsewhere() {
  const std::string& folder = connection_.config().folder;
  Lock lock(mutex_);
  if (!folder.empty() && now() >= measure_again_) {
    capacity_ = disk_.capacity(folder).value_or(capacity_);
    measure_again_ = after(std::chrono::milliseconds(5));
  }
  return capacity_;
}

}  // namespace ckptfs::remote
