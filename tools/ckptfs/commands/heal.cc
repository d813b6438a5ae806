#include <filesystem>

#include "ckptfs/fuse/mounts.h"
#include "listings.h"

namespace ckptfs::cli {
namespace {

void print(const Json& result) {
  if (result["actions"].empty()) return tell("there is nothing to heal");
  const std::map<std::string, std::string> would = {{"restored", "would restore"},
                                                    {"removed", "would remove"},
                                                    {"repointed", "would repoint"},
                                                    {"left", "would leave"}};
  std::vector<Row> rows;
  for (const Json& action : result["actions"]) {
    const std::string done = action["action"], path = action["path"];
    rows.push_back({result["dry_run"] == true ? would.at(done) : done, path, action["reason"]});
    for (const std::string changed : action["changed"]) {
      if (changed != path && changed != path + "/") rows.push_back({"", "  " + changed});
    }
  }
  print_table(rows, "lll");
}

Status run(const Arguments& arguments) {
  Json request = {{"command", "heal"}, {"dry_run", arguments.has("--dry-run")}};
  const bool undoes = arguments.has("--undo");
  if (undoes) request["undo"] = std::stoull(arguments["--undo"]);
  // A checkpoint is healed from its parent, and may be gone afterwards.
  const std::filesystem::path resolved = fuse::resolve_path(arguments["DIR"]);
  const Json result = TRY(ask_mount(arguments["DIR"], request, "healing"));
  print_result(arguments, result, undoes ? print_changes : print);
  tell_if_dry_run(result);
  if (undoes || result["healing"].is_null()) return {};
  const bool from_parent = result["actions"][0]["path"].get<std::string>().starts_with("../");
  tell(fmt::format("to undo this: ckptfs heal {} --undo {}",
                   shell_word(from_parent ? resolved.parent_path().string() : arguments["DIR"]),
                   result["healing"].dump()));
  return {};
}

}  // namespace

Command heal_command() {
  return {"heal",
          "Undo the unfinished saves in and below a directory",
          {directory_parameter(),
           {Parameter::Kind::option, "--undo", "Put back what that healing changed, instead", "N",
            validate_count},
           dry_run_flag(),
           json_flag()},
          run};
}

}  // namespace ckptfs::cli
