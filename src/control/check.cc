#include "ckptfs/base/units.h"
#include "ckptfs/fs/audit.h"
#include "ckptfs/fs/walk.h"
#include "handlers.h"

namespace ckptfs::control {
namespace {

struct Findings {
  uint64_t count = 0;
  Json listed = Json::array();

  void add(Json finding) {
    if (count++ < kMaxListed) listed.push_back(std::move(finding));
  }
};

// Counts are only still while nothing is mounted.
Status audit_counts(fs::Volume& volume, store::Inspector& inspector, Findings& problems) {
  TRY(volume.queue().sync());
  fs::Audit audit = TRY(fs::audit(volume.queue()));
  for (const std::string& problem : audit.problems) problems.add(problem);
  for (const std::string& problem : TRY(inspector.audit(std::move(audit.content_references)))) {
    problems.add(problem);
  }
  return {};
}

}  // namespace

Result<Json> run_check(const Context& context, const Json& request) {
  fs::Volume& volume = context.volume;
  const bool read_data = flag(request, "read_data");
  const InodeId subject = subject_of(context, request);
  TRY(fs::walk(volume.queue(), subject, [&](const std::string&, const fs::Inode& inode) {
    context.progress.total_bytes += inode.data_bytes;
    return context.progress.keep_going();
  }));

  const std::unique_ptr<store::Inspector> inspector = volume.store().inspector();
  uint64_t files = 0;
  Findings damaged;
  Findings interrupted;
  const auto verify = [&](const std::string& path, const fs::Inode& inode,
                          const Result<store::ContentPtr>& content) -> Status {
    ++files;
    const std::string name = as_utf8(path.empty() ? inode.place.name : path);
    const Status sound = content ? inspector->verify(*content, read_data, context.progress)
                                 : Failure(content.error());
    if (!sound) damaged.add({{"path", name}, {"cause", as_utf8(sound.error().message)}});
    if (inode.unfinished && !volume.filesystem().is_being_written(inode.id)) interrupted.add(name);
    return {};
  };
  TRY(for_each_file(context, subject, verify));

  Findings problems;
  if (!context.mounted) TRY(audit_counts(volume, *inspector, problems));
  return Json{{"ok", damaged.count == 0 && problems.count == 0},
              {"files", files},
              {"bytes", context.progress.done_bytes.load()},
              {"read_data", read_data},
              {"audited_counts", !context.mounted},
              {"damaged_count", damaged.count},
              {"damaged", std::move(damaged.listed)},
              {"interrupted_count", interrupted.count},
              {"interrupted", std::move(interrupted.listed)},
              {"problem_count", problems.count},
              {"problems", std::move(problems.listed)}};
}

}  // namespace ckptfs::control
