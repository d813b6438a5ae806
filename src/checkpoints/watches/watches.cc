#include "watches.h"

#include "ckptfs/base/random.h"
#include "ckptfs/fs/owner.h"
#include "ckptfs/history/ancestry.h"
#include "ckptfs/history/request_context.h"

namespace ckptfs::checkpoints {
namespace {

using std::chrono::milliseconds;

constexpr std::chrono::seconds kDiskInterval{1};
// What was given up takes a while to be freed, and must not be made up for twice.
constexpr std::chrono::seconds kTimeToFree{5};

}  // namespace

Watches::Watches(const WatchServices& services)
    : services_(services), task_("watches", {}, std::bind_front(&Watches::step, this)) {
  const std::map<uint64_t, history::HoldPtr> holds = services.holds.inherit();
  for (const auto& definition : DirectoryWatch::inherited(*services.options.handover)) {
    const auto watch = std::make_shared<DirectoryWatch>(services, definition, holds);
    inherited_[definition.id] = watch;
    watches_.push_back(watch);
    task_.wake();
  }
}

std::vector<Watches::WatchPtr> Watches::all() {
  std::vector<WatchPtr> living;
  Lock lock(mutex_);
  std::erase_if(watches_, [&](const auto& known) {
    if (WatchPtr watch = known.lock()) living.push_back(std::move(watch));
    return known.expired();
  });
  return living;
}

Watches::WatchPtr Watches::resume(uint64_t id, uid_t user) {
  Lock lock(mutex_);
  const auto found = inherited_.find(id);
  if (found == inherited_.end() || found->second->owner() != user) return nullptr;
  return std::move(inherited_.extract(found).mapped());
}

Status Watches::check_room(uid_t user) {
  const std::vector<WatchPtr> watches = all();
  if (watches.size() >= kMaxWatches)
    return fail(Errc::busy, "{} commands are waiting in this mount already", kMaxWatches);
  const auto own = std::ranges::count(watches, user, &DirectoryWatch::owner);
  if (!fs::owns_the_store(user) && static_cast<size_t>(own) >= kMaxOfOtherUser)
    return fail(Errc::busy, "{} of your commands are waiting in this mount already",
                kMaxOfOtherUser);
  return {};
}

Result<std::shared_ptr<Watch>> Watches::open(const history::Request& request,
                                             const WatchOptions& options) {
  if (WatchPtr resumed = resume(options.resume, request.caller.uid)) return resumed;
  if (options.uploaded && !services_.options.uploads) {
    return fail(Errc::invalid,
                "--uploaded is for a store with a bucket, which ckptfs init --blobs makes");
  }
  TRY(check_room(request.caller.uid));
  Result<history::Path> path = history::RequestContext(request).path_from_root();
  if (path.is(Errc::read_only))
    return fail(Errc::invalid, "that is not in the live tree, so no checkpoint will come there");
  auto watch = std::make_shared<DirectoryWatch>(
      services_, DirectoryWatch::Definition{
                     random_number() >> 1 | 1, request.caller, request.directory,
                     TRY(std::move(path)), options.uploaded, options.holds,
                     history::path_text(TRY(history::split_path(options.path_in_mount)))});
  TRY(services_.context.live.commit_closed_files());
  TRY(watch->begin(options, request.progress));
  TRY(check_room(request.caller.uid));  // Others may have begun meanwhile.
  Lock lock(mutex_);
  watches_.push_back(watch);
  task_.wake();
  return watch;
}

void Watches::update(std::span<const InodeId> losing) {
  for (const WatchPtr& watch : all()) watch->update(losing);
}

void Watches::before_change(const fs::Place& place, const std::string& ended) {
  const std::vector<WatchPtr> watches = all();
  if (watches.empty()) return;
  auto path = history::Ancestry(services_.context.engine)
                  .path(fs::kRoot, place.directory)
                  .value_or(std::nullopt);
  if (!path) return;
  path->push_back(place.name);
  for (const WatchPtr& watch : watches) watch->update_before_change(*path, place.directory, ended);
}

// Each watch gives up its share, since several may hold the same checkpoint.
bool Watches::make_room(uint64_t missing_bytes) {
  uint64_t freed = 0;
  for (const WatchPtr& watch : all()) freed += watch->give_way(missing_bytes);
  return freed > 0;
}

Status Watches::step(Progress& progress) {
  if (!resume_by_) resume_by_ = after(kTimeToResume);
  if (now() > *resume_by_) {
    std::map<uint64_t, WatchPtr> abandoned;  // Destroyed after unlocking.
    Lock lock(mutex_);
    abandoned.swap(inherited_);
  }
  const std::vector<WatchPtr> watches = all();
  if (watches.empty()) return {};
  const Cancellation::Scope scope(progress);
  milliseconds next = kDiskInterval;
  for (const WatchPtr& watch : watches) next = std::min(next, watch->update_if_due(progress));
  task_.wake_in(next);
  if (now() < next_look_at_the_disk_) return {};
  const int64_t room = services_.context.store.room_above_floor().value_or(0);
  const bool gave_way = room < 0 && make_room(static_cast<uint64_t>(-room));
  next_look_at_the_disk_ = after(gave_way ? kTimeToFree : kDiskInterval);
  return {};
}

}  // namespace ckptfs::checkpoints
