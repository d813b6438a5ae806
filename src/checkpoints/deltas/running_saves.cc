#include "running_saves.h"

#include <algorithm>

#include "ckptfs/conventions/names.h"
#include "ckptfs/history/request_context.h"

namespace ckptfs::checkpoints {
namespace {

constexpr double kUnknownWriterSeconds = 86400;

bool names_a_save(const std::string& name) {
  return conventions::is_numbered_name(name) ||
         conventions::role_of(name) != conventions::Role::plain;
}

// What one writer has written after the file that is being judged.
struct Later {
  std::optional<history::Path> last_run;
  std::set<std::string> names_in_it;
};

}  // namespace

Result<std::vector<Standing>> standings_of(kv::Reader& reader, Writers& writers,
                                           std::span<const fs::Inode> files,
                                           bool waits_for_unknown_writers) {
  std::vector<Standing> standings(files.size(), Standing::settled);
  history::Ancestry ancestry(reader);
  std::map<WriterId, Later> by_writer;
  for (size_t i = files.size(); i-- > 0;) {
    const fs::Inode& file = files[i];
    const WriterId writer = file.origin.writer;
    if (!writer && waits_for_unknown_writers &&
        writers.seconds_since(file.origin.written) < kUnknownWriterSeconds)
      standings[i] = Standing::of_running_job;
    const WriterId job = TRY(writers.living_job_of(writer));
    if (!job) continue;
    history::Path run =
        TRY(ancestry.path(fs::kRoot, file.place.directory)).value_or(history::Path());
    const auto save = std::ranges::find_if(run, names_a_save);
    const bool is_one_of_many =
        save != run.end() || names_a_save(file.place.name) || file.overwrote;
    run.erase(save, run.end());
    Later& later = by_writer[job];
    if (!later.last_run) later.last_run = run;
    if (history::is_at_or_below(run, *later.last_run) ||
        history::is_at_or_below(*later.last_run, run)) {
      later.names_in_it.insert(file.place.name);
      standings[i] = is_one_of_many ? Standing::of_running_job : Standing::newest;
    } else if (is_one_of_many && !later.names_in_it.contains(file.place.name)) {
      standings[i] = Standing::of_running_job;  // What its job wrote elsewhere is no other run.
    }
  }
  return standings;
}

}  // namespace ckptfs::checkpoints
