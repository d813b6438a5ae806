#include "writers.h"

#include <sys/epoll.h>
#include <sys/wait.h>

#include <algorithm>

#include "ckptfs/base/log.h"
#include "ckptfs/base/random.h"
#include "ckptfs/conventions/names.h"

namespace ckptfs::checkpoints {
namespace {

using End = Writer::End;
using kv::Table;

// Exited processes are purged from the table once it has this many entries.
constexpr size_t kCrowd = 32;
constexpr size_t kMaxForks = 1024;

// The same for all of a mount's daemons.
uint64_t salt_in(Handover& handover) {
  const std::string key = Handover::key(Handover::Table::salt);
  const auto inherited = handover.inherited(key);
  const uint64_t salt = inherited ? WireReader(*inherited).fixed64() : random_number();
  handover.put(key, WireWriter().fixed64(salt).take());
  return salt;
}

Writer without_watch(const Writer& writer) {
  return {writer.end, writer.started, writer.last_seen};
}

void put(kv::Transaction& transaction, WriterId id, const Writer& writer) {
  transaction.put(key_of(Table::writer, id), encode_writer(writer));
  const std::string watched = key_of(Table::watched_writer, id);
  writer.process != 0 ? transaction.put(watched, "") : transaction.remove(watched);
}

}  // namespace

std::string encode_writer(const Writer& writer) {
  WireWriter out;
  out.varint(0).byte(static_cast<uint8_t>(writer.end)).time(writer.started).time(writer.last_seen);
  out.varint(writer.member).varint(writer.process).varint(writer.fingerprint);
  out.varint(writer.directories.size());
  for (const InodeId directory : writer.directories) out.varint(directory.value);
  return out.take();
}

Result<Writer> decode_writer(std::string_view value) {
  WireReader in(value);
  if (in.varint() != 0) in.reject();
  Writer writer{
      static_cast<End>(in.byte()), in.time(), in.time(), in.varint(), in.varint32(), in.varint()};
  for (uint64_t left = in.varint(); left > 0 && in.ok(); --left)
    writer.directories.push_back({in.varint()});
  if (in.finished() && writer.end <= End::download) return writer;
  return fail(Errc::corrupt, "the record of a writer is damaged");
}

Writers::Writers(kv::Engine& engine, kv::Coordinator& coordinator, fs::Processes& processes,
                 Handover& handover, std::function<double(Timestamp)> seconds_since)
    : engine_(engine),
      coordinator_(coordinator),
      processes_(processes),
      seconds_since_(std::move(seconds_since)),
      is_successor_(handover.is_successor()),
      salt_(salt_in(handover)),
      ends_(::epoll_create1(EPOLL_CLOEXEC)) {}

WriterId Writers::of_thread(pid_t thread) {
  const pid_t id = processes_.process_of(thread);
  if (id == 0) return {};
  const auto known = [&]() REQUIRES(mutex_) {
    const auto found = by_process_.find(id);
    return found == by_process_.end() || found->second->process.has_ended() ? WriterId()
                                                                            : found->second->id;
  };
  {
    Lock lock(mutex_);
    if (const WriterId writer = known()) return writer;
  }
  std::optional<fs::Process> process = fs::Process::open(id);
  if (!process) return {};
  const WriterId writer =
      conventions::is_file_tool(process->command()) ? kFileTool : id_of(*process);
  std::optional<fs::Process> parent =
      process->forked_from() > 1 ? fs::Process::open(process->forked_from()) : std::nullopt;
  Lock lock(mutex_);
  if (parent && parent->command() == process->command()) note_fork(writer, std::move(*parent));
  if (const WriterId meanwhile = known()) return meanwhile;
  if (by_id_.contains(writer)) return writer;  // It is ending, and its end is yet to be recorded.
  if (by_process_.size() >= kCrowd) {
    std::erase_if(by_process_, [](auto& one) { return one.second->process.has_ended(); });
    std::erase_if(by_id_,
                  [](auto& one) { return !one.second->recorded && one.second.use_count() == 1; });
  }
  return by_process_.size() < kMaxProcesses ? watch(std::move(*process), writer)->id : WriterId();
}

WriterId Writers::id_of(const fs::Process& process) const {
  return {uint64_t{1} << 62 | (process.fingerprint() ^ salt_) >> 2};
}

void Writers::note_fork(WriterId id, fs::Process parent) {
  const WriterId job = id_of(parent);
  if (parents_.size() >= kCrowd)
    std::erase_if(parents_, [](auto& one) { return one.second.has_ended(); });
  if (parents_.size() < kCrowd) parents_.try_emplace(job, std::move(parent));
  if (forks_.size() == kMaxForks) forks_.pop_front();
  forks_.emplace_back(id, job);
}

Result<WriterId> Writers::living_job_of(WriterId id) {
  {
    Lock lock(mutex_);
    const auto fork = std::ranges::find(forks_, id, [](const auto& one) { return one.first; });
    const auto parent = fork == forks_.end() ? parents_.end() : parents_.find(fork->second);
    if (parent != parents_.end() && !parent->second.has_ended()) return parent->first;
  }
  return TRY(find(id)).lives() ? id : WriterId();
}

Status Writers::stand_in(bool for_a_job) {
  fs::Process process = TRY(fs::Process::stand_in());
  const WriterId id = for_a_job ? id_of(process) : kFileTool;
  Lock lock(mutex_);
  watch(std::move(process), id);
  return {};
}

void Writers::end_stand_in(bool succeeded) {
  Lock lock(mutex_);
  by_process_.at(::getpid())->process.end_stand_in(W_EXITCODE(succeeded ? 0 : 1, 0));
}

Writers::WatchedPtr Writers::watch(fs::Process process, WriterId id) {
  const Writer writer{End::none,
                      process.started(),
                      wall_time(),
                      0,
                      static_cast<uint32_t>(process.id()),
                      process.fingerprint()};
  auto watched = std::make_shared<Watched>(Watched{std::move(process), id, writer});
  if (is_process(id)) by_id_[id] = watched;
  return by_process_[watched->process.id()] = watched;
}

void Writers::start_recording(Watched& watched) {
  watched.last_change = wall_time();
  watched.writer.member = coordinator_.own_id();
  if (std::exchange(watched.recorded, true)) return;
  epoll_event event{.events = EPOLLIN, .data = {.u64 = watched.id.value}};
  ::epoll_ctl(ends_.get(), EPOLL_CTL_ADD, watched.process.descriptor(), &event);
}

void Writers::killed(pid_t process) {
  Lock lock(mutex_);
  const auto found = by_process_.find(process);
  if (found != by_process_.end() && !found->second->process.has_ended())
    found->second->killed = true;
}

void Writers::set_downloading(WriterId id, bool downloading) {
  Lock lock(mutex_);
  if (const auto found = by_id_.find(id); found != by_id_.end())
    found->second->downloading = downloading;
}

Status Writers::note(kv::Transaction& transaction, WriterId id, InodeId directory) {
  Writer writer;
  {
    Lock lock(mutex_);
    const auto found = by_id_.find(id);
    if (found == by_id_.end() || !found->second->writer.lives()) return {};
    start_recording(*found->second);
    std::vector<InodeId>& directories = found->second->writer.directories;
    std::erase(directories, directory);
    if (directories.size() == kMaxDirectories) directories.erase(directories.begin());
    directories.push_back(directory);
    writer = found->second->writer;
  }
  if (TRY(transaction.get(key_of(Table::writer, id))) != encode_writer(writer))
    put(transaction, id, writer);
  return {};
}

Result<bool> Writers::has_lost_its_mount(const Writer& writer) {
  return !TRY(coordinator_.is_member(writer.member));
}

Result<Writer> Writers::find(WriterId id) {
  if (!is_process(id)) return Writer();
  {
    Lock lock(mutex_);
    if (const auto found = by_id_.find(id); found != by_id_.end()) {
      const Watched& watched = *found->second;
      return watched.recorded || !watched.process.has_ended() ? watched.writer : Writer();
    }
  }
  const std::optional<std::string> value = TRY(engine_.get(key_of(Table::writer, id)));
  Writer writer = value ? TRY(decode_writer(*value)) : Writer();
  if (writer.lives() && TRY(has_lost_its_mount(writer))) writer.end = End::failure;
  return writer;
}

Status Writers::save(const std::map<WriterId, Writer>& writers) {
  if (writers.empty()) return {};
  return engine_.transact([&](kv::Transaction& transaction) -> Status {
    for (const auto& [id, writer] : writers) put(transaction, id, writer);
    return {};
  });
}

Result<Writers::Failures> Writers::record_ends() {
  std::array<epoll_event, 64> events{};
  const int count = ::epoll_wait(ends_.get(), events.data(), events.size(), 0);
  std::map<WriterId, Writer> ended;
  for (int i = 0; i < count; ++i) {
    Lock lock(mutex_);
    Watched& watched = *by_id_.at({events[i].data.u64});
    Writer& writer = watched.writer;
    if (writer.lives()) {
      const std::optional<int> status = watched.process.wait_status();
      writer.end = watched.killed || status > 0 ? End::failure
                   : status                     ? End::success
                                                : End::unknown;
      if (watched.downloading) writer.end = End::download;
      writer.last_seen = wall_time();
    }
    ended[watched.id] = writer.end == End::failure ? writer : without_watch(writer);
  }
  TRY(save(ended));
  Lock lock(mutex_);
  for (const auto& [id, writer] : ended) {
    const WatchedPtr watched = std::move(by_id_.extract(id).mapped());
    ::epoll_ctl(ends_.get(), EPOLL_CTL_DEL, watched->process.descriptor(), nullptr);
  }
  std::erase_if(ended, [](const auto& one) { return one.second.end != End::failure; });
  return ended;
}

Result<Writers::Orphans> Writers::take_over_orphans() {
  std::map<WriterId, Writer> changed;
  const auto take_over = [&](WriterId id) -> Status {
    const std::optional<std::string> value = TRY(engine_.get(key_of(Table::writer, id)));
    Writer writer = value ? TRY(decode_writer(*value)) : Writer();
    const bool is_inherited = is_successor_ && writer.member == coordinator_.own_id();
    if (!is_inherited && !TRY(has_lost_its_mount(writer))) return {};
    std::optional<fs::Process> process = fs::Process::open(static_cast<pid_t>(writer.process));
    Lock lock(mutex_);
    if (const auto known = by_id_.find(id); known != by_id_.end() && known->second->recorded)
      return {};
    if (process && process->fingerprint() == writer.fingerprint && writer.end != End::failure &&
        by_process_.size() < kMaxProcesses) {
      const WatchedPtr watched = watch(std::move(*process), id);
      watched->writer.directories = writer.directories;
      start_recording(*watched);
      writer = watched->writer;
    } else if (writer.lives()) {
      // Between two daemons, only the daemon is known to have failed.
      writer.end = is_inherited ? End::unknown : End::failure;
    }
    changed[id] = writer.end == End::unknown ? without_watch(writer) : writer;
    return {};
  };
  Status all_read;
  TRY(for_each(engine_, all_of(Table::watched_writer), [&](const kv::Row& mark) {
    Status taken = take_over({kv::fields_of(mark.key).fixed64()});
    if (taken.is(Errc::corrupt)) {
      log::warning("{}", taken.error().message);  // Retrying would not help.
    } else if (!taken) {
      all_read = std::move(taken);
    }
    return Status();
  }));
  TRY(save(changed));
  std::erase_if(changed, [](const auto& one) { return one.second.end != End::failure; });
  return Orphans{std::move(changed), std::move(all_read)};
}

Status Writers::dismiss(WriterId id) { return save({{id, without_watch(TRY(find(id)))}}); }

Status Writers::record_survivors() {
  std::map<WriterId, Writer> survivors;
  {
    const Timestamp now = wall_time();
    Lock lock(mutex_);
    for (const auto& [id, watched] : by_id_) {
      // Back off as the writer stays quiet, so that an idle job costs almost nothing.
      const double quiet = seconds_between(watched->last_change, now);
      if (!watched->recorded || !watched->writer.lives() || quiet <= kSoonSeconds ||
          seconds_between(watched->writer.last_seen, now) < quiet / 2)
        continue;
      watched->writer.last_seen = now;
      survivors[id] = watched->writer;
    }
  }
  return save(survivors);
}

Status Writers::stop_watching() {
  std::map<WriterId, Writer> living;
  {
    Lock lock(mutex_);
    for (const auto& [id, watched] : by_id_) {
      if (!watched->recorded || !watched->writer.lives()) continue;
      // An end that was never recorded is left for the next mount, which takes it for a failure.
      if (watched->process.has_ended()) continue;
      watched->writer.end = End::unknown;
      watched->writer.last_seen = wall_time();
      living[id] = watched->writer;
    }
  }
  return save(living);
}

}  // namespace ckptfs::checkpoints
