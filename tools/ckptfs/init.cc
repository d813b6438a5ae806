#include "bucket_options.h"
#include "ckptfs/control/mounts.h"
#include "ckptfs/fs/volume.h"
#include "command.h"
#include "output.h"

namespace ckptfs::cli {
namespace {

Status run(const Arguments& arguments) {
  const std::string path = control::resolve_path(arguments["STORE"]);
  const fs::Volume::Settings settings{.bucket = TRY(bucket_options_of(arguments))};
  const remote::Options& bucket = settings.bucket;
  if (bucket.url.empty() && (!bucket.key_file.empty() || bucket.instance_credentials)) {
    return fail(Errc::invalid, "--key-file and --instance-credentials need --blobs");
  }
  auto folder = TRY(store::Folder::open(system_disk(), path, store::Folder::Want::fresh));
  TRY(fs::Volume::close(
      TRY(fs::Volume::open(system_disk(), std::move(folder), "open for init", settings))));
  tell("made a store in " + path + (bucket.url.empty() ? "" : ", kept in " + bucket.url));
  if (!bucket.key_file.empty())
    tell("keep a copy of the key file elsewhere: without it, the bucket cannot be read");
  return {};
}

}  // namespace

Command init_command() {
  return {"init",
          "Make a store",
          {store_folder("A new or empty folder"), blobs_option(), key_file_option(),
           instance_credentials_flag()},
          run};
}

}  // namespace ckptfs::cli
