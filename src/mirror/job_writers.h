#pragma once

#include <map>
#include <memory>

#include "ckptfs/base/mutex.h"
#include "ckptfs/fs/processes.h"

namespace ckptfs::mirror {

// A process of the job that was seen with a file of tensors open for writing.
struct JobWriter {
  enum class End { none, success, unknown, failure };

  fs::Process process;
  End end = End::none;
  Deadline ended;
};

// inotify does not say who writes, so this looks at what this process's descendants have open. It
// misses a file that is closed again within moments.
class JobWriters {
 public:
  static constexpr size_t kMaxLiving = 512;  // Further ones are not watched.

  using WriterPtr = std::shared_ptr<const JobWriter>;

  // Sets each of these full paths to its writer, where it finds one. Looks at processes that have
  // not written before for at most a tenth of the time.
  void find(std::map<std::string, WriterPtr>& files);
  void note_ends();

  // Of those that last ran together, the worst. Unknown unless the last ended after that time.
  JobWriter::End end_after(Deadline time) const {
    if (!living_.empty()) return JobWriter::End::none;
    return last_end_ > time ? worst_end_ : JobWriter::End::unknown;
  }

 private:
  void look_at(pid_t id, std::map<std::string, WriterPtr>& files);

  std::map<pid_t, std::shared_ptr<JobWriter>> living_;
  JobWriter::End worst_end_ = JobWriter::End::success;
  Deadline last_end_;
  Deadline next_search_;
};

}  // namespace ckptfs::mirror
