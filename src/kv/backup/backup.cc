#include "backup.h"

#include <algorithm>
#include <charconv>

namespace ckptfs::kv {
namespace {

constexpr std::string_view kLog = ".commits";
constexpr std::string_view kBase = ".base";
constexpr uint64_t kLogFileSize = 4 * kMiB;  // Opening reads the last file.
constexpr uint64_t kLeastFileSize = 64 * kKiB;
constexpr size_t kBaseFrameSize = kMiB;
// A base is given up unless it leaves this much free, or as much as it has taken.
constexpr uint64_t kRoomForCommits = 16 * kMiB;

std::string name_of(Position position, std::string_view suffix) {
  return fmt::format("{:016x}-{:016x}{}", position.commit, position.link, suffix);
}

}  // namespace

std::string Backup::path_of(Position position, std::string_view suffix) const {
  return directory_ + "/" + name_of(position, suffix);
}

Result<std::vector<Position>> Backup::list(std::string_view suffix) const {
  std::vector<Position> found;
  Result<std::vector<std::string>> names = disk_.list(directory_);
  if (names.is(Errc::not_found)) return found;
  for (const std::string& name : TRY(std::move(names))) {
    Position position;
    const char* const end = name.data() + name.size();
    const char* const dash = std::from_chars(name.data(), end, position.commit, 16).ptr;
    if (dash != end) std::from_chars(dash + 1, end, position.link, 16);
    if (name == name_of(position, suffix)) found.push_back(position);
  }
  std::ranges::sort(found);
  return found;
}

Result<bool> Backup::exists() const {
  return !TRY(list(kLog)).empty() || !TRY(list(kBase)).empty();
}

Result<Backup::Sizes> Backup::sizes() const {
  Sizes sizes;
  for (const Position base : TRY(list(kBase)))
    sizes.base = TRY(TRY(disk_.open(path_of(base, kBase), {}))->size());
  for (const Position log : TRY(list(kLog)))
    sizes.log += std::max(TRY(TRY(disk_.open(path_of(log, kLog), {}))->size()), kLeastFileSize);
  return sizes;
}

// Replaces what a failed attempt has left.
Result<std::unique_ptr<File>> Backup::create(const std::string& path) {
  if (const Status made = disk_.make_directory(directory_); !made.is(Errc::exists)) {
    TRY(made);
    TRY(disk_.sync_directory(directory_ + "/.."));
  }
  if (const Status removed = disk_.remove(path); !removed.is(Errc::not_found)) TRY(removed);
  return disk_.open(path, {.create = true});
}

Result<Position> Backup::append(Position last, const Writes& writes) {
  // After a failure the file's end is unknown, so the next call starts another.
  std::unique_ptr<File> file = std::move(file_);
  const bool is_new = !file;
  if (is_new) {
    file = TRY(create(path_of(last, kLog)));
    salt_ = last.link;
    size_ = 0;
  }
  const EncodedFrame frame = encode_frame(salt_, last.commit + 1, wall_time(), writes);
  TRY(file->write_at(size_, bytes_of(frame.bytes)));
  TRY(file->sync());
  if (is_new) TRY(disk_.sync_directory(directory_));
  size_ += frame.bytes.size();
  appended_bytes_ += frame.bytes.size();
  if (size_ < kLogFileSize) file_ = std::move(file);
  return Position{last.commit + 1, frame.hash};
}

Status Backup::read_frames(Position position, std::string_view suffix, const Visit& visit) const {
  const auto file = TRY(disk_.open(path_of(position, suffix), {}));
  FrameReader reader(*file, TRY(file->size()), position.link);
  while (const std::optional<Frame> frame = TRY(reader.next())) TRY(visit(*frame));
  return {};
}

Result<LogEnd> Backup::replay(Position from, const Visit& visit) const {
  const std::vector<Position> files = TRY(list(kLog));
  LogEnd end{.reached = from, .is_behind = true};
  // Notes a position that the backup names, and returns whether the log can be followed past it.
  const auto meet = [&](Position seen) {
    if (seen.commit >= end.reached.commit && seen != end.reached) end.has_gap = true;
    if (seen == from) end.is_behind = false;
    return !end.has_gap;
  };
  for (const Position base : TRY(list(kBase))) {
    if (base.commit == from.commit || files.empty()) meet(base);
  }
  for (size_t i = 0; i < files.size(); ++i) {
    // A commit that failed in one file is written again in the next.
    const uint64_t last = i + 1 < files.size() ? files[i + 1].commit : UINT64_MAX;
    if (last <= from.commit) continue;
    if (!meet(files[i])) break;
    TRY(read_frames(files[i], kLog, [&](const Frame& frame) -> Status {
      if (end.has_gap || frame.number > last) return {};
      if (frame.number == end.reached.commit + 1) {
        TRY(visit(frame));
        end.reached = {frame.number, frame.hash};
        end.first_time = end.first_time.value_or(frame.time);
        end.last_time = frame.time;
      }
      meet({frame.number, frame.hash});
      return {};
    }));
  }
  return end;
}

Result<LogEnd> Backup::restore(const Visit& visit) const {
  const std::vector<Position> bases = TRY(list(kBase));
  if (bases.empty()) {
    const std::vector<Position> files = TRY(list(kLog));
    if (!files.empty() && files.front().commit == 0) return replay(files.front(), visit);
    return fail(Errc::corrupt, "{} holds no sound backup", directory_);
  }
  uint64_t frames = 0;
  std::optional<Timestamp> made;  // The last frame is empty.
  TRY(read_frames(bases.back(), kBase, [&](const Frame& frame) -> Status {
    if (frame.number != frames + 1) return {};
    ++frames;
    if (frame.writes.empty()) made = frame.time;
    return visit(frame);
  }));
  if (!made) return fail(Errc::corrupt, "{} is damaged", path_of(bases.back(), kBase));
  LogEnd end = TRY(replay(bases.back(), visit));
  end.last_time = end.last_time.value_or(*made);
  return end;
}

Status Backup::sync() const {
  const std::vector<Position> files = TRY(list(kLog));
  if (!files.empty()) TRY(TRY(disk_.open(path_of(files.back(), kLog), {}))->sync());
  return disk_.sync_directory(directory_);
}

Status Backup::write_records(File& file, uint64_t salt, Reader& records,
                             const Cancellation& cancellation) {
  const Timestamp time = wall_time();
  Writes writes;
  size_t bytes = 0;
  uint64_t frames = 0;
  uint64_t size = 0;
  const auto write_frame = [&]() -> Status {
    TRY(cancellation.keep_going());
    if (TRY(disk_.capacity(directory_)).available_bytes <
        std::exchange(bytes, 0) + std::min(size, kRoomForCommits))
      return fail(Errc::no_space, "the store's disk is nearly full");
    const std::string frame = encode_frame(salt, ++frames, time, std::exchange(writes, {})).bytes;
    return file.write_at(std::exchange(size, size + frame.size()), bytes_of(frame));
  };
  TRY(for_each(records, all_keys(), [&](const Row& row) -> Status {
    writes.emplace_hint(writes.end(), row.key, row.value);
    bytes += row.key.size() + row.value.size();
    return bytes >= kBaseFrameSize ? write_frame() : Status();
  }));
  if (!writes.empty()) TRY(write_frame());
  TRY(write_frame());
  return file.sync();
}

Status Backup::write_base(Position position, Reader& records, const Cancellation& cancellation) {
  const std::string draft = directory_ + "/base.new";
  if (Status written = write_records(*TRY(create(draft)), position.link, records, cancellation);
      !written) {
    (void)disk_.remove(draft);
    return written;
  }
  TRY(disk_.rename(draft, path_of(position, kBase)));
  TRY(disk_.sync_directory(directory_));
  for (const std::string_view suffix : {kBase, kLog}) {
    for (const Position old : TRY(list(suffix))) {
      if (old.commit < position.commit) TRY(disk_.remove(path_of(old, suffix)));
    }
  }
  return {};
}

}  // namespace ckptfs::kv
