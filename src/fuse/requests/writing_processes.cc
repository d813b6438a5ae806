#include "writing_processes.h"

#include "ckptfs/fs/processes.h"

namespace ckptfs::fuse {
namespace {

constexpr auto kTable = Handover::Table::process;

}  // namespace

WritingProcesses::WritingProcesses(Handover& handover) : handover_(handover) {
  for (const auto& [id, record] : handover.inherited(kTable))
    fingerprints_[static_cast<pid_t>(id)] = WireReader(record).fixed64();
}

void WritingProcesses::note(pid_t thread) {
  {
    Lock lock(mutex_);
    if (now() > recent_until_) {
      recent_threads_.clear();
      recent_until_ = after(std::chrono::seconds(2));
    }
    if (!recent_threads_.insert(thread).second) return;
  }
  const std::optional<fs::Process> process =
      fs::Process::open(fs::system_processes().process_of(thread));
  Lock lock(mutex_);
  if (fingerprints_.size() > forget_at_) {
    forget_ended(SIZE_MAX);
    forget_at_ = 2 * fingerprints_.size() + 64;
  }
  const bool is_seen = process && fingerprints_.size() < kMaxProcesses;
  const pid_t id = is_seen ? process->id() : 0;
  const uint64_t fingerprint = is_seen ? process->fingerprint() : 1;
  if (std::exchange(fingerprints_[id], fingerprint) != fingerprint)
    handover_.put(Handover::key(kTable, id), WireWriter().fixed64(fingerprint).take());
}

void WritingProcesses::forget_ended(size_t enough_living) {
  for (auto next = fingerprints_.begin(); next != fingerprints_.end() && enough_living > 0;) {
    const auto [id, fingerprint] = *next;
    const std::optional<fs::Process> process = fs::Process::open(id);
    if (id == 0 || (process && process->fingerprint() == fingerprint && !process->has_ended())) {
      --enough_living;
      ++next;
    } else {
      handover_.remove(Handover::key(kTable, id));
      next = fingerprints_.erase(next);
    }
  }
}

std::vector<pid_t> WritingProcesses::living(size_t limit) {
  Lock lock(mutex_);
  forget_ended(limit);
  std::vector<pid_t> ids;
  for (auto next = fingerprints_.begin(); next != fingerprints_.end() && ids.size() < limit; ++next)
    ids.push_back(next->first);
  return ids;
}

}  // namespace ckptfs::fuse
