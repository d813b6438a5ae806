#include "job_writers.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <ranges>

#include "ckptfs/base/child.h"
#include "ckptfs/conventions/names.h"

namespace ckptfs::mirror {
namespace {

namespace stdfs = std::filesystem;

constexpr int kSearchShare = 10;

}  // namespace

void JobWriters::look_at(pid_t id, std::map<std::string, WriterPtr>& files) {
  std::error_code problem;
  for (stdfs::directory_iterator next(fmt::format("/proc/{}/fd", id), problem); next != end(next);
       next.increment(problem)) {
    const auto file = files.find(stdfs::read_symlink(*next, problem));
    // The link's own mode shows how the file was opened.
    if (file == files.end() || file->second ||
        (next->symlink_status(problem).permissions() & stdfs::perms::owner_write) ==
            stdfs::perms::none)
      continue;
    if (!living_.contains(id)) {
      std::optional<fs::Process> process = fs::Process::open(id);
      if (!process || living_.size() == kMaxLiving) return;
      if (living_.empty() && !conventions::is_file_tool(process->command()))
        worst_end_ = JobWriter::End::success;
      living_[id] = std::make_shared<JobWriter>(JobWriter{std::move(*process)});
    }
    file->second = living_[id];
  }
}

void JobWriters::find(std::map<std::string, WriterPtr>& files) {
  for (const pid_t id : std::views::keys(living_)) look_at(id, files);
  const Deadline start = now();
  if (start < next_search_ || std::ranges::count(std::views::values(files), nullptr) == 0) return;
  for (const pid_t id : descendants_of(::getpid())) look_at(id, files);
  next_search_ = after(kSearchShare * (now() - start));
}

void JobWriters::note_ends() {
  using End = JobWriter::End;
  std::erase_if(living_, [&](const auto& one) {
    JobWriter& writer = *one.second;
    if (!writer.process.has_ended()) return false;
    const std::optional<int> status = writer.process.wait_status();
    writer.end = !status ? End::unknown : *status == 0 ? End::success : End::failure;
    writer.ended = now();
    // A copy is only a step of whatever save its caller is making.
    if (conventions::is_file_tool(writer.process.command())) return true;
    worst_end_ = std::max(worst_end_, writer.end);
    last_end_ = writer.ended;
    return true;
  });
}

}  // namespace ckptfs::mirror
