#include "redo_log.h"

namespace ckptfs::fs {
namespace {

using Table = Handover::Table;

enum : uint8_t { kWrite, kAppend, kResize };
constexpr uint64_t kOverhead = 64;  // Of each change.

void write_base(WireWriter& out, const RedoLog::Base& base) {
  out.varint(base.content.value).varint(base.change_count).byte(base.has_gap ? 1 : 0);
}

RedoLog::Base read_base(WireReader& in) { return {{in.varint()}, in.varint(), in.byte() != 0}; }

Status repeat(std::string_view change, store::FileWriter& bytes) {
  WireReader in(change);
  const uint8_t kind = in.byte();
  const uint64_t place = in.varint();
  const Bytes data = bytes_of(in.rest());
  if (!in.ok() || kind > kResize || data.size() > store::kMaxWriteSize)
    return fail(Errc::corrupt, "a logged write is damaged");
  if (kind == kResize) return bytes.resize(place);
  return bytes.write(kind == kAppend ? store::FileWriter::kAtEnd : std::optional(place), data);
}

}  // namespace

RedoLog::~RedoLog() { services_.redo_bytes -= bytes_; }

std::string RedoLog::key_of_change(uint64_t number) const {
  return Handover::key(Table::file_edit, id_.value) + WireWriter().fixed64(number).take();
}

void RedoLog::save() {
  if (is_off_) return;
  WireWriter out;
  out.varint(record_.committed.value).text(record_.hook);
  write_base(out, record_.start);
  if (record_.commit) write_base(out, *record_.commit);
  services_.handover().put(Handover::key(Table::file_base, id_.value), out.take());
  is_saved_ = true;
}

Result<std::optional<RedoLog::Record>> RedoLog::inherited() const {
  const auto saved = services_.handover().inherited(Handover::key(Table::file_base, id_.value));
  if (!saved) return std::nullopt;
  WireReader in(*saved);
  Record record{.committed = {in.varint()}, .hook = std::string(in.text())};
  record.start = read_base(in);
  if (!in.finished()) record.commit = read_base(in);
  if (!in.finished()) return fail(Errc::corrupt, "the log of its writes is damaged");
  return record;
}

// Counts a change, and returns whether it is to be logged.
bool RedoLog::admit(uint64_t size) {
  ++count_;
  if (is_off_ || sealed_.has_gap) return false;
  size += kOverhead;
  if (bytes_since_seal_ + size > limit_ ||
      services_.redo_bytes + size > services_.options.redo_memory) {
    leave_gap();
    return false;
  }
  services_.redo_bytes += size;
  bytes_ += size;
  bytes_since_seal_ += size;
  if (!is_saved_) save();
  return true;
}

void RedoLog::leave_gap() {
  sealed_.has_gap = record_.start.has_gap = true;
  if (record_.commit) record_.commit->has_gap = true;
  save();
  drop_changes(count_, bytes_);
  bytes_since_seal_ = 0;
}

void RedoLog::drop_changes(uint64_t last, uint64_t bytes) {
  if (bytes == 0) return;
  services_.handover().remove(key_of_change(0), key_of_change(last + 1));
  services_.redo_bytes -= bytes;
  bytes_ -= bytes;
}

void RedoLog::wrote(std::optional<uint64_t> offset, Bytes bytes) {
  Lock lock(mutex_);
  if (!admit(bytes.size())) return;
  WireWriter out;
  out.byte(offset ? kWrite : kAppend).varint(offset.value_or(0)).raw(text_of(bytes));
  services_.handover().put(key_of_change(count_), out.take());
}

void RedoLog::resized(uint64_t size) {
  Lock lock(mutex_);
  if (admit(0))
    services_.handover().put(key_of_change(count_), WireWriter().byte(kResize).varint(size).take());
}

void RedoLog::rearranged() {
  Lock lock(mutex_);
  ++count_;
  if (!is_off_ && !sealed_.has_gap) leave_gap();
}

void RedoLog::before_seal(uint64_t size) {
  hook_.before_seal(size);
  std::string hook = hook_.save_changes();
  Lock lock(mutex_);
  sealed_ = {.change_count = count_};
  sealed_hook_ = std::move(hook);
  bytes_since_seal_ = 0;
}

void RedoLog::before_commit(const store::ContentPtr& sealed) {
  Lock lock(mutex_);
  sealed_.content = store::id_of(sealed);
  record_.commit = sealed_;
  save();
}

void RedoLog::after_commit(const store::ContentPtr& sealed) {
  Lock lock(mutex_);
  sealed_hook_.clear();
  start_at_seal(sealed, sealed);
}

void RedoLog::after_restart_point(store::ContentPtr committed, store::ContentPtr sealed) {
  Lock lock(mutex_);
  is_saved_ = true;
  start_at_seal(std::move(committed), std::move(sealed));
}

void RedoLog::start_at_seal(store::ContentPtr committed, store::ContentPtr sealed) {
  sealed_.content = store::id_of(sealed);
  record_ = {store::id_of(committed), sealed_, std::move(sealed_hook_)};
  if (is_saved_ || record_.start.has_gap) save();
  drop_changes(sealed_.change_count, bytes_ - bytes_since_seal_);
  if (!is_off_) pins_ = {std::move(committed), std::move(sealed)};
}

void RedoLog::start_over(const store::ContentPtr& committed) {
  Lock lock(mutex_);
  sealed_ = {.change_count = count_};
  sealed_hook_.clear();
  bytes_since_seal_ = 0;
  start_at_seal(committed, committed);
}

void RedoLog::start_over_unless_changed(const store::ContentPtr& committed) {
  Lock lock(mutex_);
  if (count_ != record_.start.change_count) return;
  sealed_ = {.change_count = count_};
  start_at_seal(committed, committed);
}

void RedoLog::close() {
  Lock lock(mutex_);
  if (is_saved_) services_.handover().remove(Handover::key(Table::file_base, id_.value));
  drop_changes(count_, bytes_);
  is_off_ = true;
}

void RedoLog::forget_inherited() {
  Lock lock(mutex_);
  services_.handover().remove(key_of_change(0), key_of_change(UINT64_MAX));
  save();
}

Status RedoLog::resume(const Record& record, store::ContentPtr committed, store::ContentPtr start,
                       uint64_t change_count, store::FileWriter& bytes) {
  {
    Lock lock(mutex_);
    is_off_ = true;  // The changes are logged already.
  }
  const Handover::Records& all = services_.handover().all_inherited();
  uint64_t count = record.start.change_count;
  uint64_t logged = 0;
  Status repeated;
  for (auto next = all.find(key_of_change(count + 1)); repeated && next != all.end();
       next = all.find(key_of_change(++count + 1))) {
    repeated = repeat(next->second, bytes);
    logged += next->second.size() + kOverhead;
  }
  Lock lock(mutex_);
  is_off_ = false;
  TRY(repeated);
  if (count < change_count) return fail(Errc::corrupt, "some of its writes were not logged");
  record_ = record;
  sealed_ = record.start;
  pins_ = {std::move(committed), std::move(start)};
  count_ = count;
  services_.redo_bytes += bytes_ = bytes_since_seal_ = logged;
  limit_ = kLimitForLogs;
  save();
  // The last daemon may have died before it dropped these.
  services_.handover().remove(key_of_change(0), key_of_change(record.start.change_count + 1));
  return {};
}

void RedoLog::expect_a_log() {
  Lock lock(mutex_);
  limit_ = kLimitForLogs;
}

bool RedoLog::has_gap() const {
  Lock lock(mutex_);
  return record_.start.has_gap;
}

uint64_t RedoLog::logged_bytes() const {
  Lock lock(mutex_);
  return bytes_;
}

uint64_t RedoLog::change_count() const {
  Lock lock(mutex_);
  return count_;
}

}  // namespace ckptfs::fs
