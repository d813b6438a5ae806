// An export as a stream in the pax format, which keeps holes, long names and extended attributes.

#include <archive.h>
#include <archive_entry.h>

#include <climits>

#include "ckptfs/base/units.h"
#include "ckptfs/history/tree.h"
#include "exporter.h"

namespace ckptfs::admin {
namespace {

using ArchiveEntry = std::unique_ptr<archive_entry, decltype(&::archive_entry_free)>;
using Ranges = std::vector<std::pair<uint64_t, uint64_t>>;

// Beyond this many ranges of data, a file's holes are written as zeros.
constexpr size_t kMaxRanges = 16384;

Result<Ranges> data_ranges_of(const store::FileReader& file) {
  Ranges ranges;
  for (uint64_t end = 0; end < file.size();) {
    const std::optional<uint64_t> begin = TRY(next_data(file, end));
    if (!begin) break;
    end = ranges.size() + 1 < kMaxRanges ? TRY(next_hole(file, *begin)) : file.size();
    ranges.emplace_back(*begin, end);
  }
  return ranges;
}

class TarTarget final : public ExportTarget {
 public:
  TarTarget(std::string top, Exported& exported, Progress& progress)
      : top_(std::move(top)), exported_(exported), progress_(progress) {}

  // Without finish(), the tar must not be padded and ended as if it were whole.
  ~TarTarget() override {
    is_abandoned_ = true;
    ::archive_write_free(tar_);
  }

  Status open(int descriptor) {
    descriptor_ = descriptor;
    TRY(checked(::archive_write_set_format_pax(tar_)));
    // Names stay bytes, since the program keeps the C locale.
    TRY(checked(::archive_write_set_options(tar_, "xattrheader=SCHILY")));
    // Unbuffered, or a tar that breaks off might end between two files, and pass for whole.
    TRY(checked(::archive_write_set_bytes_per_block(tar_, 0)));
    return checked(::archive_write_open(tar_, this, nullptr, write_block, nullptr));
  }

  size_t longest_path() const override { return PATH_MAX - 2 * fs::kMaxNameLength; }

  Result<bool> enter(const ExportItem& directory) override {
    if (!name_of(directory).empty()) TRY(write_header(entry_of(directory)));
    return true;
  }

  Status leave(const ExportItem& /*directory*/) override { return {}; }

  Status add(const ExportItem& item) override {
    const fs::Attributes& source = item.attributes;
    if (S_ISSOCK(source.mode)) return {};  // The format has none, and tar leaves them out too.
    const ArchiveEntry entry = entry_of(item);
    if (source.links > 1) {
      const auto [twin, is_first] = linked_.emplace(source.id, name_of(item));
      if (!is_first) {
        ::archive_entry_copy_hardlink(entry.get(), twin->second.c_str());
        return write_header(entry);
      }
    }
    if (!S_ISREG(source.mode)) return write_header(entry);
    if (const Status written = write_file(item, entry); !written) {
      const bool is_damaged = written.is(Errc::corrupt);
      return fail(written.error().code, "the tar breaks off in {}: {}{}", printable(name_of(item)),
                  written.error().message,
                  is_damaged ? "; export to a directory to get all that is readable" : "");
    }
    exported_.files += item.interrupted ? 0 : 1;
    exported_.bytes += item.interrupted ? 0 : source.size;
    return {};
  }

  Status finish() override { return checked(::archive_write_close(tar_)); }

 private:
  static la_ssize_t write_block(archive* tar, void* self, const void* bytes, size_t length) {
    const auto& target = *static_cast<TarTarget*>(self);
    if (target.is_abandoned_) return -1;
    ssize_t written = 0;
    while ((written = ::write(target.descriptor_, bytes, length)) < 0 && errno == EINTR) {
    }
    if (written < 0) ::archive_set_error(tar, errno, "write failed");
    return written;
  }

  Status checked(int64_t outcome) const {
    if (outcome >= ARCHIVE_WARN && outcome != ARCHIVE_RETRY) return {};
    if (::archive_errno(tar_) > 0) return fail_errno(::archive_errno(tar_), "cannot write the tar");
    const char* const cause = ::archive_error_string(tar_);
    return fail(Errc::io, "cannot write the tar: {}", cause != nullptr ? cause : "no cause given");
  }

  std::string name_of(const ExportItem& item) const {
    const std::string name = history::join_path(top_, item.path);
    return item.interrupted ? with_suffix(name, ".interrupted") : name;
  }

  ArchiveEntry entry_of(const ExportItem& item) const {
    const fs::Attributes& source = item.attributes;
    ArchiveEntry owned(::archive_entry_new(), ::archive_entry_free);
    archive_entry* const entry = owned.get();
    ::archive_entry_copy_pathname(entry, name_of(item).c_str());
    ::archive_entry_set_mode(entry, source.mode);
    ::archive_entry_set_uid(entry, source.uid);
    ::archive_entry_set_gid(entry, source.gid);
    ::archive_entry_set_rdev(entry, source.device);
    ::archive_entry_set_size(entry, 0);
    ::archive_entry_set_mtime(entry, source.modified.seconds, source.modified.nanoseconds);
    if (S_ISLNK(source.mode)) ::archive_entry_copy_symlink(entry, item.link.c_str());
    for (const auto& [name, value] : item.xattrs)
      ::archive_entry_xattr_add_entry(entry, name.c_str(), value.data(), value.size());
    return owned;
  }

  Status write_header(const ArchiveEntry& entry) const {
    return checked(::archive_write_header(tar_, entry.get()));
  }

  Status write(Bytes bytes) const {
    const la_ssize_t written = ::archive_write_data(tar_, bytes.data(), bytes.size());
    return checked(written < 0 ? ARCHIVE_FATAL : ARCHIVE_OK);
  }

  // The header goes first, so that a reader of a tar that breaks off sees that it does.
  Status write_file(const ExportItem& item, const ArchiveEntry& entry) {
    const uint64_t size = item.attributes.size;
    const Result<fs::Opened> opened = item.open();
    Result<Ranges> ranges =
        opened ? data_ranges_of(opened->handle->bytes()) : Failure(opened.error());
    ::archive_entry_set_size(entry.get(), static_cast<int64_t>(size));
    if (ranges && size > 0 && *ranges != Ranges{{0, size}}) {
      ranges->emplace_back(size, size);  // Marks the end of a last hole.
      for (const auto& [begin, end] : *ranges)
        ::archive_entry_sparse_add_entry(entry.get(), static_cast<int64_t>(begin),
                                         static_cast<int64_t>(end - begin));
    }
    TRY(write_header(entry));
    uint64_t offset = 0;
    for (const auto& [begin, end] : TRY(std::move(ranges))) {
      // libarchive has to be given the holes too, and drops them.
      for (; offset < begin; offset = std::min(offset + kMiB, begin))
        TRY(write(Bytes(zeros_).first(std::min<uint64_t>(kMiB, begin - offset))));
      for (; offset < end; offset = std::min(offset + kMiB, end)) {
        const uint64_t length = std::min<uint64_t>(kMiB, end - offset);
        TRY(write(bytes_of(joined(TRY(opened->handle->bytes().read(offset, length))))));
        progress_.done_bytes += length;
      }
    }
    return checked(::archive_write_finish_entry(tar_));
  }

  const std::string top_;
  Exported& exported_;
  Progress& progress_;
  const std::vector<uint8_t> zeros_ = std::vector<uint8_t>(kMiB);
  archive* const tar_ = ::archive_write_new();
  int descriptor_ = -1;
  bool is_abandoned_ = false;
  std::map<InodeId, std::string> linked_;  // The first name of each file that has several.
};

}  // namespace

Result<std::unique_ptr<ExportTarget>> tar_target(int descriptor, std::string name,
                                                 Exported& exported, Progress& progress) {
  auto target = std::make_unique<TarTarget>(std::move(name), exported, progress);
  TRY(target->open(descriptor));
  return target;
}

}  // namespace ckptfs::admin
