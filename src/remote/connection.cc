#include "connection.h"

#include "ckptfs/base/random.h"
#include "ckptfs/blob/folder_bucket.h"
#include "ckptfs/blob/sealed_bucket.h"
#include "log_format.h"

namespace ckptfs::remote {

Result<std::unique_ptr<Connection>> Connection::prepare(Disk& disk, Link link,
                                                        const Options& options) {
  if (!options.key_file.empty()) link.key_file = options.key_file;
  link.s3.instance_credentials = link.s3.instance_credentials || options.instance_credentials;
  const std::string folder = link.folder;
  if (!options.open_bucket && folder.empty()) link.s3 = TRY(blob::with_aws_configuration(link.s3));
  std::unique_ptr<Connection> made(new Connection(std::move(link)));
  made->plain_ = options.open_bucket ? options.open_bucket()
                 : !folder.empty()   ? blob::folder_bucket(disk, folder)
                                     : blob::s3_bucket(made->link_.s3, made->traffic_, made->stop_);
  return made;
}

// For the first contact, where a mistyped address is likelier than an outage.
std::unique_ptr<blob::Bucket> Connection::briefly_patient() {
  return blob::retrying(*plain_, std::chrono::milliseconds(link_.s3.timeout) / 2, stop_);
}

Status Connection::create_label(Label label) {
  if (!link_.key_file.empty()) {
    const blob::Keys keys = TRY(blob::Keys::from_file(link_.key_file, label.id));
    label.key_fingerprint = to_hex(keys.fingerprint().bytes);
  }
  link_.label = label;
  const std::unique_ptr<blob::Bucket> bucket = briefly_patient();
  const auto taken = [&] {
    return fail(Errc::exists, "{} holds a store already; use ckptfs recover, or another prefix",
                link_.location());
  };
  if (const Result<Label> old = read_label(*bucket); !old.is(Errc::not_found)) {
    return old ? taken() : Failure(old.error());
  }
  // What is in these would be taken for garbage, or for this store's.
  for (const char* folder : {kLogFolder, kImageFolder, kPartFolder, kPackFolder}) {
    if (TRY(bucket->list(folder)).empty()) continue;
    return fail(Errc::not_empty, "{} has objects in {} already; choose another prefix",
                link_.location(), folder);
  }
  TRY(check_conditional_writes());
  Status made = bucket->create(kLabelName, bytes_of(encode_label(label)));
  if (!made.is(Errc::exists)) return made;
  return TRY(read_label(*bucket)) == label ? Status() : taken();
}

Status Connection::fetch_label() {
  link_.label = TRY(read_label(*briefly_patient()));
  return {};
}

Result<Label> Connection::read_label(blob::Bucket& from) const {
  std::string text;
  const Status read = from.read(kLabelName, 0, kMaxLabelSize, text);
  if (read.is(Errc::not_found)) {
    return fail(Errc::not_found, "{} holds no ckptfs store: it has no {}", link_.location(),
                kLabelName);
  }
  TRY(read);
  return decode_label(text);
}

Status Connection::check_conditional_writes() {
  const std::string probe = "probe-" + random_id();
  const std::unique_ptr<blob::Bucket> bucket = briefly_patient();
  if (const Status first = bucket->create(probe, bytes_of("1")); !first.is(Errc::exists))
    TRY(first);
  const Status second = bucket->create(probe, bytes_of("2"));
  TRY(bucket->remove(probe));
  if (second.is(Errc::exists)) return {};
  TRY(second);
  return fail(Errc::unsupported,
              "the server of {} ignores If-None-Match, which keeps two machines from writing one "
              "store; upgrade it",
              link_.location());
}

Status Connection::unlock() {
  const std::string url = link_.location();
  const Label& label = link_.label;
  if (label.key_fingerprint.empty() != link_.key_file.empty()) {
    return link_.key_file.empty()
               ? fail(Errc::denied, "{} is encrypted; pass --key-file", url)
               : fail(Errc::invalid, "{} is not encrypted; leave out --key-file", url);
  }
  if (!link_.key_file.empty()) {
    const blob::Keys keys = TRY(blob::Keys::from_file(link_.key_file, label.id));
    if (to_hex(keys.fingerprint().bytes) != label.key_fingerprint) {
      return fail(Errc::denied, "{} is the wrong key for {}", link_.key_file, url);
    }
    sealed_ = blob::sealed(*plain_, keys);
  }
  patient_ = blob::retrying(bucket(), patience(), impatient_);
  return {};
}

Status Connection::verify(bool patiently) {
  if (verified_) return {};
  const Result<Label> found = patiently ? read_label(*briefly_patient()) : read_label(*plain_);
  if (found.is(Errc::not_found)) return fail(Errc::invalid, "{}", found.error().message);
  if (TRY(found) != link_.label) {
    return fail(Errc::invalid, "{} holds another store than this one; is AWS_ENDPOINT_URL right?",
                link_.location());
  }
  verified_ = link_.folder.empty();  // A folder can be unmounted under us.
  return {};
}

}  // namespace ckptfs::remote
