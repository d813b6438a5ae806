#include "ask.h"
#include "bucket_options.h"
#include "ckptfs/admin/closed_store.h"
#include "ckptfs/base/text.h"
#include "ckptfs/fuse/mounts.h"
#include "ckptfs/kv/postgres.h"

namespace ckptfs::cli {
namespace {

Status validate_database(const std::string& text) {
  TRY(kv::PostgresAddress::parse(text));
  return {};
}

Status check_combination(const Arguments& arguments) {
  const bool has_blobs = arguments.has("--blobs");
  if (arguments.has("--from") && !has_blobs) return fail(Errc::invalid, "--from needs --blobs");
  if (arguments.has("--meta")) return {};
  if (has_blobs && !is_url(arguments["--blobs"])) {
    return fail(Errc::invalid, "--blobs takes a folder only together with --meta");
  }
  if (!has_blobs && (arguments.has("--key-file") || arguments.has("--instance-credentials"))) {
    return fail(Errc::invalid, "--key-file and --instance-credentials need --blobs");
  }
  return {};
}

Status run(const Arguments& arguments) {
  TRY(check_combination(arguments));
  TRY(check_new_store(arguments["STORE"]));
  const std::string path = fuse::resolve_path(arguments["STORE"]);
  remote::Options bucket = TRY(bucket_options_of(arguments));
  if (!bucket.url.empty() && !is_url(bucket.url)) bucket.url = fuse::resolve_path(bucket.url);
  const std::string database = arguments.has("--meta") ? arguments["--meta"] : "";
  const std::string source = arguments.has("--from") ? fuse::resolve_path(arguments["--from"]) : "";
  if (!source.empty()) {
    TRY(check_not_in_a_mount(source));
    if (is_within(path, source))
      return fail(Errc::invalid, "the copy needs a folder outside {}", source);
  }
  Json made;
  {
    ProgressBar bar("copying");
    made = TRY(admin::init_store(path, bucket, database, source,
                                 std::bind_front(&ProgressBar::show, &bar)));
  }
  const std::string shared =
      database.empty() ? "" : ", shared through " + made.value("database", "");
  const std::string kept = bucket.url.empty() ? "" : ", kept in " + bucket.url;
  tell((made["joined"] == true ? "joined the store, in " : "made a store in ") + path + kept +
       shared);
  if (!source.empty()) {
    tell(source +
         " is unchanged; remove it once ckptfs check --read-data has passed on the new one");
  }
  if (const auto address = kv::PostgresAddress::parse(database);
      address && address->settings != address->without_secrets) {
    tell("the password is not kept; to mount, put it in ~/.pgpass or PGPASSWORD");
  }
  if (!bucket.key_file.empty())
    tell("keep a copy of the key file elsewhere: without it, the bucket cannot be read");
  return {};
}

}  // namespace

Command init_command() {
  using Kind = Parameter::Kind;
  Parameter blobs = blobs_option();
  blobs.help += "; with --meta, also a folder that all machines have";
  blobs.validate = [of_a_url = blobs.validate](const std::string& text) {
    return text.empty() || text.find(':') < text.find('/') ? of_a_url(text) : Status();
  };
  return {"init",
          "Make a store, or join one that machines share",
          {store_folder("A new or empty folder"),
           blobs,
           {Kind::option, "--meta", "Share it through this PostgreSQL database", "URL",
            validate_database},
           {Kind::option, "--from", "Start as a copy of this store, history included", "STORE"},
           key_file_option(),
           instance_credentials_flag()},
          run};
}

}  // namespace ckptfs::cli
