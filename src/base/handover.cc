#include "ckptfs/base/handover.h"

#include <fcntl.h>
#include <unistd.h>

#include "ckptfs/base/log.h"
#include "ckptfs/base/wire.h"

namespace ckptfs {
namespace {

// The first page holds a frame that says where the log begins.
constexpr uint64_t kPage = 4096;
constexpr uint64_t kSlack = 2 * kMiB;
enum : uint8_t { kPut, kRemove };

std::string change_of(uint8_t kind, std::string_view key, std::string_view rest) {
  return framed(WireWriter().byte(kind).text(key).raw(rest).take());
}

std::string read_range(int fd, uint64_t begin, uint64_t end) {
  std::string bytes(end - std::min(begin, end), '\0');
  bytes.resize(
      std::max<ssize_t>(::pread(fd, bytes.data(), bytes.size(), static_cast<off_t>(begin)), 0));
  return bytes;
}

}  // namespace

Handover& Handover::none() {
  static Handover nothing(-1, false);
  return nothing;
}

Result<std::unique_ptr<Handover>> Handover::open(int memory, bool is_successor) {
  std::unique_ptr<Handover> handover(new Handover(memory, is_successor));
  Lock lock(handover->mutex_);
  handover->end_ = std::max<off_t>(::lseek(memory, 0, SEEK_END), kPage);
  if (is_successor) {
    const std::string page = read_range(memory, 0, kPage);
    const std::vector<std::string_view> head = whole_frames(page);
    WireReader in(head.empty() ? "" : head.front());
    if (in.fixed64() != kVersion) in.reject();
    handover->begin_ = in.fixed64();
    if (!in.finished()) return fail(Errc::corrupt, "the last daemon left no state to go on from");
    handover->inherited_ = TRY(handover->load());
  }
  // The log may end in a torn change, which nothing can follow.
  TRY(handover->rewrite(handover->inherited_));
  return handover;
}

Result<Handover::Records> Handover::load() {
  Records records;
  const std::string log = read_range(memory_, begin_, end_);
  for (const std::string_view change : whole_frames(log)) {
    WireReader in(change);
    const uint8_t kind = in.byte();
    const std::string_view key = in.text();
    const std::string_view rest = in.rest();
    if (!in.ok() || kind > kRemove || (kind == kRemove && rest < key))
      return fail(Errc::corrupt, "the state for the next daemon is damaged");
    if (kind == kPut) records.insert_or_assign(std::string(key), rest);
    if (kind == kRemove) records.erase(records.lower_bound(key), records.lower_bound(rest));
  }
  return records;
}

// Starts a new log after the old one, which stays in force until the first page is written.
Status Handover::rewrite(const Records& records) {
  const uint64_t begin = round_up(end_ + 1, kPage);
  std::string log;
  for (const auto& [key, value] : records) log += change_of(kPut, key, value);
  TRY(write(begin, log));
  TRY(write(0, framed(WireWriter().fixed64(kVersion).fixed64(begin).take())));
  ::fallocate(memory_, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, kPage,
              static_cast<off_t>(begin - kPage));
  begin_ = begin;
  end_ = begin + log.size();
  rewrite_at_ = end_ + log.size() + kSlack;
  return {};
}

Status Handover::write(uint64_t offset, std::string_view bytes) const {
  if (std::cmp_equal(::pwrite(memory_, bytes.data(), bytes.size(), static_cast<off_t>(offset)),
                     bytes.size()))
    return {};
  return fail_errno(errno, "cannot keep the state for the next daemon");
}

void Handover::append(std::string_view change) {
  Lock lock(mutex_);
  const auto add = [&]() REQUIRES(mutex_) -> Status {
    TRY(write(end_, change));
    end_ += change.size();
    return end_ < rewrite_at_ ? Status() : rewrite(TRY(load()));
  };
  if (broken_) return;
  if (const Status added = add(); !added) {
    // A successor that went on from an older state could lose writes without a word.
    log::error("{}; the mount will end with this daemon", added.error().message);
    broken_ = true;
    CHECK(::ftruncate(memory_, 0) == 0);
  }
}

void Handover::put(std::string_view key, std::string_view value) {
  if (is_kept()) append(change_of(kPut, key, value));
}

void Handover::remove(std::string_view begin, std::string_view end) {
  if (is_kept()) append(change_of(kRemove, begin, end));
}

std::optional<std::string_view> Handover::inherited(std::string_view key) const {
  const auto found = inherited_.find(key);
  if (found == inherited_.end()) return std::nullopt;
  return found->second;
}

std::vector<std::pair<uint64_t, std::string_view>> Handover::inherited(Table table) const {
  std::vector<std::pair<uint64_t, std::string_view>> found;
  const std::string first = key(table);
  for (auto at = inherited_.lower_bound(first); at != inherited_.end() && at->first[0] == first[0];
       ++at)
    found.emplace_back(WireReader(std::string_view(at->first).substr(1)).fixed64(), at->second);
  return found;
}

}  // namespace ckptfs
