#include "ckptfs/kv/spool.h"

#include <charconv>

#include "ckptfs/base/hash.h"
#include "ckptfs/base/wire.h"

namespace ckptfs::kv {
namespace {

constexpr std::string_view kJournal = ".journal";
constexpr std::string_view kData = ".data";
// A file takes no more once it is this large.
constexpr uint64_t kJournalSize = 4 * kMiB;
constexpr uint64_t kDataSize = 16 * kMiB;
constexpr uint64_t kLargePiece = 256 * kKiB;

}  // namespace

struct Spool::SpoolFile {
  SpoolFile(Spool& owner, uint64_t file_number, std::string_view suffix)
      : spool(owner),
        number(file_number),
        path(fmt::format("{}/{}{}", owner.directory_, file_number, suffix)) {}

  // After a failure, the next process needs all of it.
  ~SpoolFile() {
    if (spool.recovered_ && spool.health_.check()) (void)spool.disk_.remove(path);
    spool.bytes_ -= space;
  }

  Status flush(bool is_last) {
    Lock lock(mutex);
    if (file && flushed) flushed = file->flush();
    if (is_last) file.reset();
    return flushed;
  }

  Spool& spool;
  const uint64_t number;
  const std::string path;
  uint64_t size = 0;
  uint64_t space = 0;
  Mutex mutex;
  std::unique_ptr<File> file GUARDED_BY(mutex);  // Null once it takes no more.
  Status flushed GUARDED_BY(mutex);
};

Spool::Spool(Disk& disk, std::string directory, const Health& health)
    : disk_(disk),
      directory_(std::move(directory)),
      health_(health),
      retirement_("spool", std::chrono::seconds(1), [this](Progress&) {
        retire_files();
        return Status();
      }) {}

Spool::~Spool() = default;

Status Spool::load() {
  Result<std::vector<std::string>> names = disk_.list(directory_);
  if (names.is(Errc::not_found)) return {};
  for (const std::string& name : TRY(std::move(names))) {
    uint64_t number = 0;
    std::from_chars(name.data(), name.data() + name.size(), number);
    for (const std::string_view suffix : {kJournal, kData}) {
      if (name == fmt::format("{}{}", number, suffix))
        found_[number] = std::make_shared<SpoolFile>(*this, number, suffix);
    }
  }
  for (const auto& [number, file] : found_) {
    last_number_ = number;
    bytes_ += file->space = file->size = TRY(TRY(disk_.open(file->path, {}))->size());
    if (!file->path.ends_with(kJournal)) continue;
    const uint64_t size = std::min(file->size, kJournalSize + kMaxRecordSize + kKiB);
    const std::string log = TRY(read_small_file(disk_, file->path, size));
    for (const std::string_view record : whole_frames(log)) {
      if (!record.empty())
        found_records_[static_cast<Kind>(record[0])].push_back(
            {std::string(record.substr(1)), file});
    }
  }
  return {};
}

std::vector<Spool::Record> Spool::take_records(Kind kind) {
  return std::move(found_records_[kind]);
}

Result<Spool::Hold> Spool::read(const Place& place, MutableBytes into) {
  const auto found = found_.find(place.file);
  if (found == found_.end() || place.offset > found->second->size ||
      TRY(TRY(disk_.open(found->second->path, {}))->read_at(place.offset, into)) < into.size() ||
      fast_hash(into) != place.hash) {
    return fail(Errc::corrupt, "the spool's file {}{} is missing or torn", place.file, kData);
  }
  return found->second;
}

void Spool::end_recovery() {
  recovered_ = true;
  found_records_.clear();
  found_.clear();
}

void Spool::start() {
  started_ = true;
  retirement_.start();
}

Result<Spool::Hold> Spool::create(std::string_view suffix) {
  if (!started_) return fail(Errc::unsupported, "this store has no spool");
  auto created = std::make_shared<SpoolFile>(*this, ++last_number_, suffix);
  Result<std::unique_ptr<File>> file = disk_.open(created->path, {.create = true});
  if (file.is(Errc::not_found)) {
    (void)disk_.make_directory(directory_);
    file = disk_.open(created->path, {.create = true});
  }
  Lock lock(created->mutex);
  created->file = TRY(std::move(file));
  return created;
}

// Returns the offset. After a failure, the file must not be written again.
Result<uint64_t> Spool::write(SpoolFile& file, Bytes bytes) {
  retirement_.wake();
  Lock lock(file.mutex);
  TRY(file.file->write_at(file.size, bytes));
  const uint64_t offset = std::exchange(file.size, file.size + bytes.size());
  if (file.size > file.space) bytes_ += file.size - std::exchange(file.space, file.size);
  return offset;
}

Result<Spool::Hold> Spool::append(Kind kind, std::string_view record) {
  if (record.size() > kMaxRecordSize) return fail(Errc::invalid, "a record is too large to spool");
  const std::string frame = framed(static_cast<char>(kind) + std::string(record));
  Lock lock(journal_mutex_);
  Hold file = journal_ ? std::exchange(journal_, nullptr) : TRY(create(kJournal));
  TRY(write(*file, bytes_of(frame)));
  TRY(file->flush(file->size >= kJournalSize));
  if (file->size < kJournalSize) journal_ = file;
  return file;
}

Result<Spool::Piece> Spool::put(Bytes bytes) {
  Hold file;
  {
    Lock lock(mutex_);
    if (!idle_.empty()) {
      file = std::move(idle_.back());
      idle_.pop_back();
    }
  }
  if (!file) {
    file = TRY(create(kData));
    // Writing to allocated blocks takes ext4 a third less time.
    Lock lock(file->mutex);
    if (bytes.size() >= kLargePiece && file->file->allocate(kDataSize))
      bytes_ += file->space = kDataSize;
  }
  const uint64_t hash = fast_hash(bytes);
  const Place place{file->number, TRY(write(*file, bytes)), static_cast<uint32_t>(bytes.size()),
                    hash};
  if (file->size >= kDataSize) {
    TRY(file->flush(true));
  } else {
    Lock lock(mutex_);
    idle_.push_back(file);
    retirement_.wake();
  }
  return Piece{place, file};
}

Status Spool::flush(const Hold& hold) { return hold->flush(false); }

void Spool::retire_files() {
  std::vector<Hold> retired;  // Removed after unlocking.
  {
    Lock lock(mutex_);
    retired.swap(idle_);
  }
  for (const Hold& file : retired) (void)file->flush(true);  // flush() reports it.
  Lock lock(journal_mutex_);
  retired.push_back(std::exchange(journal_, nullptr));
}

}  // namespace ckptfs::kv
