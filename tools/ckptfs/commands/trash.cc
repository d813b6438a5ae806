#include "ask.h"
#include "listings.h"
#include "output.h"

namespace ckptfs::cli {
namespace {

void print(const Json& result) {
  std::vector<Row> rows = {{"REMOVED", "FILES", "SIZE", "PATH", ""}};
  for (const std::string kind : {"removed", "superseded"}) {
    for (const Json& one : result[kind]) {
      rows.push_back({age_text(one), one["files"].dump(), size_text(one["bytes"]), one["path"],
                      kind == "superseded" ? "superseded by a newer save" : ""});
    }
    const uint64_t more = result[kind + "_count"].get<uint64_t>() - result[kind].size();
    if (more > 0) rows.push_back({"", "", "", fmt::format("and {} older", more), ""});
  }
  rows.size() > 1 ? print_table(rows, "rrrll") : tell("the trash has nothing from there");
}

Status run(const Arguments& arguments) {
  const Json request = {{"command", "trash"}, {"may_be_removed", true}};
  print_result(arguments, TRY(ask_mount(arguments["DIR"], request, "listing")), print);
  return {};
}

}  // namespace

Command trash_command() {
  return {"trash",
          "List what was removed in and below a directory, newest first",
          {directory_parameter(), json_flag()},
          run};
}

}  // namespace ckptfs::cli
