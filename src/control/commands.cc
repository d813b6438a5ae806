#include <unistd.h>

#include "ckptfs/base/units.h"
#include "ckptfs/fs/walk.h"
#include "handlers.h"

namespace ckptfs::control {
namespace {

enum class Access {
  anyone,
  store_owner,  // It reads or costs more than a directory's permissions could allow.
};

struct Command {
  std::string_view name;
  Access access;
  Result<Json> (*run)(const Context&, const Json&);
};

constexpr std::array kCommands = {
    Command{"status", Access::anyone, run_status},    Command{"sync", Access::anyone, run_sync},
    Command{"du", Access::store_owner, run_du},       Command{"gc", Access::store_owner, run_gc},
    Command{"check", Access::store_owner, run_check},
};

}  // namespace

Result<Json> run_command(const Context& context, const Json& request) {
  const bool named = request.contains("command") && request["command"].is_string();
  const std::string name = named ? request["command"].get<std::string>() : "";
  for (const Command& command : kCommands) {
    if (command.name != name) continue;
    const uid_t uid = context.caller.uid;
    if (command.access == Access::store_owner && uid != 0 && uid != ::geteuid()) {
      return fail(Errc::denied, "only root and the user who mounted the store may run {}", name);
    }
    return command.run(context, request);
  }
  return fail(Errc::unsupported, "this mount has no command '{}'; mount it again with this ckptfs",
              printable(name));
}

bool flag(const Json& request, const char* name) {
  return request.contains(name) && request[name] == true;
}

InodeId subject_of(const Context& context, const Json& request) {
  const bool named = request.contains("inode") && request["inode"].is_number_unsigned();
  return named ? InodeId{request["inode"].get<uint64_t>()} : context.directory;
}

Status for_each_file(const Context& context, InodeId start, const VisitFile& visit) {
  kv::Reader& records = context.volume.queue();
  return fs::walk(records, start, [&](const std::string& path, const fs::Inode& seen) -> Status {
    TRY(context.progress.keep_going());
    if (!seen.is_file()) return {};
    for (fs::Inode inode = seen;;) {
      const Result<store::ContentPtr> content = context.volume.store().content(inode.content);
      if (!content.is(Errc::not_found)) return visit(path, inode, content);
      // The file may have changed or gone since it was seen, and its old content with it.
      Result<fs::Inode> now = fs::load_inode(records, inode.id);
      if (now.is(Errc::not_found)) return {};
      if (now && now->content == inode.content) return visit(path, inode, content);
      inode = TRY(std::move(now));
    }
  });
}

}  // namespace ckptfs::control
