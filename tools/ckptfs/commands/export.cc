#include "ask.h"
#include "bucket_options.h"
#include "ckptfs/fuse/mounts.h"

namespace ckptfs::cli {
namespace {

void print(const Json& result) {
  std::vector<Row> rows;
  for (const Json& file : result["damaged"])
    rows.push_back({"damaged", file["path"], file["cause"]});
  print_table(rows, "lll");
  fmt::print("exported {} ({})\n", counted(result["files"], "file"), size_text(result["bytes"]));
}

Status run(const Arguments& arguments) {
  const Json request = {{"command", "export"},
                        {"path", bytes_field(arguments["PATH"])},
                        {"target", bytes_field(fuse::resolve_path(arguments["TARGET"]))}};
  const Json result = TRY(ask_store(arguments["STORE"], arguments, request, "exporting"));
  print_result(arguments, result, print);
  if (result["damaged"].empty()) return {};
  return fail(Errc::corrupt,
              "{} could not be exported whole; what is readable of a file is in NAME.damaged",
              counted(result["damaged"].size(), "item"));
}

}  // namespace

Command export_command() {
  return {"export",
          "Copy files out of a store, with no mount and no FUSE",
          {positional("STORE", "A store that is not mounted, or s3://bucket/prefix"),
           positional("PATH", "What to copy: / for all, run, run/.ckptfs/versions/3"),
           positional("TARGET", "A new name, or an empty directory"), key_file_option(),
           instance_credentials_flag(), json_flag()},
          run};
}

}  // namespace ckptfs::cli
