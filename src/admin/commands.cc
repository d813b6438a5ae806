#include <ctime>

#include "ckptfs/base/hash.h"
#include "ckptfs/base/units.h"
#include "ckptfs/fs/owner.h"
#include "ckptfs/fs/walk.h"
#include "handlers.h"

namespace ckptfs::admin {
namespace {

enum class Access {
  anyone,       // The handler checks the caller's permissions, if it needs any.
  store_owner,  // Reveals or costs more than a directory's permissions should allow.
  not_in_a_mount,
};

struct Command {
  std::string_view name;
  Access access;
  Handler* run;
  bool (*changes)(const Json& request) = nullptr;
};

bool unless_dry_run(const Json& request) { return !flag(request, "dry_run"); }
bool always(const Json& /*request*/) { return true; }

constexpr std::array kCommands = {
    Command{"status", Access::anyone, run_status},
    Command{"sync", Access::anyone, run_sync},
    Command{"prepare unmount", Access::store_owner, run_prepare_unmount},
    Command{"restart", Access::store_owner, run_restart},
    Command{"du", Access::anyone, run_du},
    Command{"gc", Access::store_owner, run_gc, unless_dry_run},
    Command{"check", Access::store_owner, run_check},
    Command{"export", Access::not_in_a_mount, run_export},
    Command{"versions", Access::anyone, run_versions},
    Command{"snapshot create", Access::anyone, run_snapshot_create, always},
    Command{"snapshot list", Access::anyone, run_snapshot_list},
    Command{"snapshot delete", Access::anyone, run_snapshot_delete, unless_dry_run},
    Command{"policy", Access::anyone, run_policy},
    Command{"prune", Access::anyone, run_prune, unless_dry_run},
    Command{"trash", Access::anyone, run_trash},
    Command{"undelete", Access::anyone, run_undelete, unless_dry_run},
    Command{"purge", Access::anyone, run_purge, unless_dry_run},
    Command{"diff", Access::anyone, run_diff},
    Command{"restore", Access::anyone, run_restore, unless_dry_run},
    Command{"clone", Access::anyone, run_clone, always},
    Command{"ls", Access::anyone, run_ls},
    Command{"latest", Access::anyone, run_latest},
    Command{"wait", Access::anyone, run_wait},
    Command{"heal", Access::anyone, run_heal, unless_dry_run},
    Command{"thin", Access::anyone, run_thin, unless_dry_run},
};

}  // namespace

Result<Json> run_command(const Context& context, const Json& request) {
  const bool named = request.contains("command") && request["command"].is_string();
  const std::string name = named ? request["command"].get<std::string>() : "";
  for (const Command& command : kCommands) {
    if (command.name != name || (command.access == Access::not_in_a_mount && context.mounted))
      continue;
    if (command.access == Access::store_owner && !fs::owns_the_store(context.caller.uid)) {
      return fail(Errc::denied, "only root and the user who mounted the store may run {}", name);
    }
    if (command.changes != nullptr && command.changes(request)) TRY(check_writable(context));
    return command.run(context, request);
  }
  return fail(Errc::unsupported, "this mount has no command '{}'; mount it again with this ckptfs",
              printable(name));
}

bool may_repeat(const Json& request) {
  const auto* const command =
      std::ranges::find(kCommands, request.value("command", ""), &Command::name);
  return command != kCommands.end() &&
         (command->changes == nullptr || !command->changes(request) || command->run == run_gc);
}

Status check_writable(const Context& context) {
  if (!context.read_only) return {};
  if (context.volume.is_follower())
    return fail(Errc::read_only, "a follower is read-only; run that where the store is written");
  return fail(Errc::read_only, "the store is mounted read-only; mount it without -o ro");
}

bool flag(const Json& request, const char* name) {
  return request.contains(name) && request[name] == true;
}

std::optional<uint64_t> number(const Json& request, const char* name) {
  if (!request.contains(name) || !request[name].is_number_unsigned()) return std::nullopt;
  return request[name].get<uint64_t>();
}

std::string bytes_field(const Json& request, const char* name) {
  return request.contains(name) && request[name].is_string()
             ? from_hex(request[name].get<std::string>())
             : "";
}

std::string utc_text(Timestamp time) {
  const time_t seconds = time.seconds;
  std::tm fields{};
  std::array<char, 32> text{};
  (void)::gmtime_r(&seconds, &fields);  // It fails for a year that does not fit.
  (void)std::strftime(text.data(), text.size(), "%FT%T", &fields);
  return fmt::format("{}.{:03}Z", text.data(), time.nanoseconds / 1000000);
}

Result<InodeId> subject_of(const Context& context, const Json& request) {
  kv::Reader& records = context.volume.records();
  if (fs::load_inode(records, context.directory).is(Errc::not_found)) {
    return fail(Errc::invalid,
                "that is not in the live tree; name the directory whose history it is");
  }
  const std::string name = bytes_field(request, "below");
  return name.empty() ? context.directory
                      : TRY(fs::load_entry(records, {context.directory, name})).id;
}

Status for_each_file(const Context& context, InodeId start, const VisitFile& visit) {
  kv::Reader& records = context.volume.records();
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

}  // namespace ckptfs::admin
