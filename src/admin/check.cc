#include "ckptfs/base/units.h"
#include "ckptfs/fs/depth.h"
#include "ckptfs/fs/walk.h"
#include "ckptfs/history/inspect.h"
#include "handlers.h"

namespace ckptfs::admin {
namespace {

constexpr size_t kMaxListed = 1000;

// An upload that failed is tried again within seconds, and its cause may have passed.
volume::Report status_after_retries(const Context& context) {
  for (const Deadline limit = after(std::chrono::seconds(6));;) {
    volume::Report report = context.volume.status();
    if (!report.bucket || !report.bucket->uploads_are_stuck || now() > limit ||
        !context.progress.sleep(std::chrono::milliseconds(100)))
      return report;
  }
}

// Reference counts are stable only while nothing is mounted.
Status audit_counts(const Context& context, store::Inspector& inspector, Listing& problems) {
  TRY(context.volume.records().sync());
  fs::Audit audit = TRY(fs::audit(context.volume.records()));
  TRY(history::audit_trees(context.volume.records(), audit));
  for (const std::string& problem : audit.problems) problems.add(problem);
  for (const std::string& problem : TRY(inspector.audit(std::move(audit.content_references)))) {
    problems.add(problem);
  }
  return {};
}

}  // namespace

Result<Json> run_check(const Context& context, const Json& request) {
  volume::Volume& volume = context.volume;
  const bool read_data = flag(request, "read_data");
  const InodeId subject = TRY(subject_of(context, request));
  const uint64_t mended_before = volume.status().mended_packs();
  if (kv::LocalEngine* const database = volume.database();
      database != nullptr && subject == fs::kRoot) {
    if (const Status sound = database->verify(); sound.is(Errc::corrupt))
      return fail(Errc::corrupt, "{}; see ckptfs check --repair", sound.error().message);
  }
  TRY(fs::walk(volume.records(), subject, [&](const std::string&, const fs::Inode& inode) {
    context.progress.total_bytes += inode.data_bytes;
    return context.progress.keep_going();
  }));

  const std::unique_ptr<store::Inspector> inspector = volume.store().inspector();
  uint64_t files = 0;
  Listing damaged{kMaxListed};
  Listing damaged_history{kMaxListed};
  Listing interrupted{kMaxListed};
  const auto is_sound = [&](const std::string& name, const Result<store::ContentPtr>& content,
                            Listing& if_not) -> Result<bool> {
    const Status sound = content ? inspector->verify(*content, read_data, context.progress)
                                 : Failure(content.error());
    if (sound.is(Errc::unavailable)) TRY(sound);
    if (!sound) if_not.add({{"path", name}, {"cause", as_utf8(sound.error().message)}});
    return sound.has_value();
  };
  const auto verify = [&](const std::string& path, const fs::Inode& inode,
                          const Result<store::ContentPtr>& content) -> Status {
    ++files;
    const std::string name = as_utf8(path.empty() ? inode.place.name : fs::abridged(path));
    TRY(is_sound(name, content, damaged));
    if (inode.unfinished && volume.live().writing(inode.id) == fs::Writing::no)
      interrupted.add(name);
    return {};
  };
  TRY(for_each_file(context, subject, verify));
  const uint64_t bytes = context.progress.done_bytes;
  const auto verify_recorded = [&](const std::string& path,
                                   const Result<store::ContentPtr>& content) -> Result<bool> {
    TRY(context.progress.keep_going());
    return is_sound(as_utf8(path), content, damaged_history);
  };
  TRY(history::check_recorded_files(context.volume.records(), context.volume.store(), subject,
                                    verify_recorded));

  Listing problems{kMaxListed};
  const auto is_still = [&]() -> Result<bool> {
    return !context.mounted && TRY(volume.coordinator().is_alone());
  };
  bool audited = TRY(is_still());
  if (audited) TRY(audit_counts(context, *inspector, problems));
  audited = audited && TRY(is_still());
  if (!audited) problems = {kMaxListed};
  const volume::Report report = status_after_retries(context);
  if (!report.overdue_backup.empty()) problems.add(as_utf8(report.overdue_backup));
  if (report.bucket && report.bucket->uploads_are_stuck)
    problems.add(as_utf8(report.bucket->errors.front()));
  if (flag(request, "rewrite") && !context.mounted && report.mended_packs() > mended_before)
    TRY(volume.store().collect_routinely(context.progress));

  return Json{{"ok", damaged.count + damaged_history.count + problems.count == 0},
              {"files", files},
              {"bytes", bytes},
              {"read_data", read_data},
              {"audited_counts", audited},
              {"mended_packs", report.mended_packs() - mended_before},
              {"damaged_count", damaged.count},
              {"damaged", std::move(damaged.items)},
              {"damaged_history_count", damaged_history.count},
              {"damaged_history", std::move(damaged_history.items)},
              {"interrupted_count", interrupted.count},
              {"interrupted", std::move(interrupted.items)},
              {"problem_count", problems.count},
              {"problems", std::move(problems.items)}};
}

}  // namespace ckptfs::admin
