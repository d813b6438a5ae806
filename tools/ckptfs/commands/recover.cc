#include "ask.h"
#include "bucket_options.h"
#include "ckptfs/admin/closed_store.h"
#include "ckptfs/fuse/mounts.h"
#include "writable_store.h"

namespace ckptfs::cli {
namespace {

void print(const Json& result) {
  const std::string moment =
      result["came_back_to"].is_null() ? "its start" : result["came_back_to"];
  if (result["dry_run"] == true)
    return fmt::print("the tree would come back as it was at {}\n", moment);
  fmt::print("the tree is back as it was at {}; mount {} to use it\n", moment,
             result["store"].get<std::string>());
}

Status run(const Arguments& arguments) {
  TRY(check_new_store(arguments["STORE"]));
  const std::string path = fuse::resolve_path(arguments["STORE"]);
  remote::Options bucket = TRY(bucket_options_of(arguments));
  bucket.refuses_live_writer = !arguments.has("--take-over");
  print_result(arguments, TRY(admin::recover_store(path, bucket, arguments.has("--dry-run"))),
               print);
  return {};
}

}  // namespace

Command recover_command() {
  Parameter blobs = blobs_option();
  blobs.kind = Parameter::Kind::required_option;
  return {
      "recover",
      "Rebuild a store from its bucket, once the machine that wrote it is gone",
      {store_folder("A new or empty folder"), blobs, key_file_option(), instance_credentials_flag(),
       take_over_flag(),
       flag("--dry-run", "Only say what moment it would come back to; fence nobody"), json_flag()},
      run};
}

}  // namespace ckptfs::cli
