#include "ckptfs/remote/connection.h"

#include "ckptfs/base/random.h"
#include "ckptfs/blob/folder_bucket.h"
#include "ckptfs/blob/sealed_bucket.h"
#include "remote/replica/log_format.h"

namespace ckptfs::remote {

Result<std::unique_ptr<Connection>> Connection::prepare(Disk& disk, BucketConfig config,
                                                        const Options& options) {
  if (!options.key_file.empty()) config.key_file = options.key_file;
  config.cloud.instance_credentials =
      config.cloud.instance_credentials || options.instance_credentials;
  const std::string folder = config.folder;
  if (!options.open_bucket && folder.empty())
    config.cloud = TRY(blob::with_user_configuration(config.cloud));
  std::unique_ptr<Connection> made(new Connection(std::move(config)));
  made->patience_ = options.patience.value_or(6 * made->config_.cloud.timeout);
  if (options.open_bucket) {
    made->plain_ = options.open_bucket();
  } else if (!folder.empty()) {
    made->plain_ = blob::folder_bucket(disk, folder);
  } else {
    auto cloud = TRY(blob::cloud_bucket(made->config_.cloud, made->traffic_, made->stop_));
    made->cloud_ = cloud.get();
    made->plain_ = std::move(cloud);
  }
  return made;
}

// For the first contact, where a mistyped address is likelier than an outage.
std::unique_ptr<blob::Bucket> Connection::briefly_patient() {
  return blob::retrying(*plain_, std::chrono::milliseconds(config_.cloud.timeout) / 2, stop_);
}

Status Connection::create_identity(StoreIdentity identity) {
  if (!config_.key_file.empty()) {
    const blob::Keys keys = TRY(blob::Keys::from_file(config_.key_file, identity.id));
    identity.key_fingerprint = to_hex(keys.fingerprint().bytes);
  }
  config_.identity = identity;
  const std::unique_ptr<blob::Bucket> bucket = briefly_patient();
  const auto taken = [&] {
    return fail(Errc::exists, "{} holds a store already; use ckptfs recover, or another prefix",
                config_.location());
  };
  if (const Result<StoreIdentity> old = read_identity(*bucket); !old.is(Errc::not_found)) {
    return old ? taken() : Failure(old.error());
  }
  // Existing objects in these folders would be taken for this store's, or for garbage.
  for (const char* folder : {kLogFolder, kSnapshotFolder, kPartFolder, kPackFolder}) {
    if (TRY(bucket->list(folder)).empty()) continue;
    return fail(Errc::not_empty, "{} has objects in {} already; choose another prefix",
                config_.location(), folder);
  }
  TRY(check_conditional_writes());
  Status made = bucket->create(kIdentityName, bytes_of(encode_identity(identity)));
  if (!made.is(Errc::exists)) return made;
  return TRY(read_identity(*bucket)) == identity ? Status() : taken();
}

Status Connection::fetch_identity() {
  config_.identity = TRY(read_identity(*briefly_patient()));
  return {};
}

Result<StoreIdentity> Connection::read_identity(blob::Bucket& from) const {
  std::string text;
  const Status read = from.read(kIdentityName, 0, kMaxIdentitySize, text);
  if (read.is(Errc::not_found)) {
    return fail(Errc::not_found, "{} holds no ckptfs store: it has no {}", config_.location(),
                kIdentityName);
  }
  TRY(read);
  return decode_identity(text);
}

Status Connection::check_conditional_writes() {
  const std::string probe = "probe-" + random_id();
  const std::unique_ptr<blob::Bucket> bucket = briefly_patient();
  const int winners = cloud_ != nullptr ? blob::race_to_create(*cloud_, probe) : 0;
  if (winners == 0) {
    const Status first = bucket->create(probe, bytes_of("1"));
    if (!first && !first.is(Errc::exists)) {
      return fail(first.error().code, "a trial of a conditional write failed: {}",
                  first.error().message);
    }
  }
  Status again = bucket->create(probe, bytes_of("2"));
  TRY(bucket->remove(probe));
  const auto refuse = [&](std::string_view fault, std::string_view remedy) {
    return fail(Errc::unsupported, "the server of {} {}, so two machines could write one store; {}",
                config_.location(), fault, remedy);
  };
  if (again && config_.cloud.url.scheme == blob::Scheme::gs)
    return refuse("ignores x-goog-if-generation-match", "is STORAGE_EMULATOR_HOST right?");
  if (again) return refuse("ignores If-None-Match", "upgrade it, or for Google's use gs://");
  if (!again.is(Errc::exists)) return again;
  if (winners > 1)
    return refuse("lets two conditional writes of one object succeed if they overlap",
                  "upgrade it");
  return {};
}

Status Connection::unlock() {
  const std::string url = config_.location();
  const StoreIdentity& identity = config_.identity;
  if (identity.key_fingerprint.empty() != config_.key_file.empty()) {
    return config_.key_file.empty()
               ? fail(Errc::denied, "{} is encrypted; pass --key-file", url)
               : fail(Errc::invalid, "{} is not encrypted; leave out --key-file", url);
  }
  if (!config_.key_file.empty()) {
    const blob::Keys keys = TRY(blob::Keys::from_file(config_.key_file, identity.id));
    if (to_hex(keys.fingerprint().bytes) != identity.key_fingerprint) {
      return fail(Errc::denied, "{} is the wrong key for {}", config_.key_file, url);
    }
    keys_ = keys;
    sealed_ = blob::sealed(*plain_, keys);
  }
  patient_ = blob::retrying(bucket(), patience(), no_more_retries_);
  return {};
}

Status Connection::probe() const {
  if (TRY(read_identity(*plain_)) == config_.identity) return {};
  return fail(Errc::corrupt, "{} holds another store by now; mount it again", config_.location());
}

Status Connection::persist(const std::function<Status()>& attempt,
                           const std::function<void(const Error&)>& on_error) const {
  const Deadline start = now();
  for (blob::Backoff backoff;;) {
    Status outcome = attempt();
    if (outcome || outcome.is(Errc::exists) || outcome.is(Errc::no_space)) return outcome;
    on_error(outcome.error());
    const Deadline limit = start + (outcome.is(Errc::unavailable) ? 5 : 1) * patience_;
    if (now() >= limit || !no_more_retries_.sleep(backoff.next())) return outcome;
  }
}

Status Connection::verify(bool patiently) {
  if (verified_) return {};
  const Result<StoreIdentity> found =
      patiently ? read_identity(*briefly_patient()) : read_identity(*plain_);
  if (found.is(Errc::not_found)) return fail(Errc::invalid, "{}", found.error().message);
  if (TRY(found) != config_.identity) {
    return fail(Errc::invalid, "{} holds another store than this one; is {} right?",
                config_.location(),
                config_.cloud.url.scheme == blob::Scheme::gs ? "STORAGE_EMULATOR_HOST"
                                                             : "AWS_ENDPOINT_URL");
  }
  verified_ = config_.folder.empty();  // A folder can be unmounted under us.
  return {};
}

}  // namespace ckptfs::remote
