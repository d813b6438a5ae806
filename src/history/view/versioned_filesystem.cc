#include "versioned_filesystem.h"

#include "ckptfs/base/log.h"
#include "history/versions/settling.h"

namespace ckptfs::history {
namespace {

using fs::Attributes;
using fs::Caller;
using fs::Place;

Failure read_only() { return fail(Errc::read_only, "history is read-only"); }

Status writable(InodeId id) { return Views::is_view(id) ? read_only() : Status(); }

Status writable(const Place& place) {
  return place.name == fs::kReservedName ? read_only() : writable(place.directory);
}

class RecordedHandle final : public fs::Handle {
 public:
  explicit RecordedHandle(std::unique_ptr<store::FileReader> bytes) : bytes_(std::move(bytes)) {}

  store::FileReader& bytes() override { return *bytes_; }
  Status write(const Caller&, uint64_t, Bytes) override { return read_only(); }
  Status resize(const Caller&, uint64_t) override { return read_only(); }
  Status allocate(const Caller&, uint64_t, uint64_t, bool) override { return read_only(); }
  Status zero(const Caller&, uint64_t, uint64_t, bool) override { return read_only(); }
  Result<uint64_t> copy_from(const Caller&, Handle&, uint64_t, uint64_t, uint64_t) override {
    return read_only();
  }
  Status sync() override { return {}; }
  Status flush(const Caller&) override { return {}; }
  Status release() override { return {}; }

 private:
  const std::unique_ptr<store::FileReader> bytes_;
};

class VersionedFilesystem final : public fs::Filesystem {
 public:
  explicit VersionedFilesystem(Parts& parts)
      : parts_(parts), live_(parts.live), views_(parts.views) {}

  Result<Attributes> lookup(const Place& place) override {
    const bool in_history = Views::is_view(place.directory) || place.name == fs::kReservedName;
    return in_history ? views_.lookup(place) : live_.lookup(place);
  }

  Result<Attributes> attributes(InodeId id) override {
    return Views::is_view(id) ? views_.attributes(id) : live_.attributes(id);
  }

  Result<std::string> read_link(InodeId id) override {
    if (!Views::is_view(id)) return live_.read_link(id);
    return TRY(views_.entry(id)).inode.symlink_target;
  }

  void before_listing() override { live_.before_listing(); }

  Result<std::vector<fs::DirectoryEntry>> list(InodeId id, uint64_t cookie, size_t limit) override {
    return Views::is_view(id) ? views_.list(id, cookie, limit) : live_.list(id, cookie, limit);
  }

  void remember(InodeId id) override {
    Views::is_view(id) ? views_.remember(id) : live_.remember(id);
  }

  void forget(InodeId id, uint64_t times) override {
    Views::is_view(id) ? views_.forget(id, times) : live_.forget(id, times);
  }

  Result<Attributes> make(const Caller& caller, const Place& place,
                          const fs::NewNode& node) override {
    TRY(writable(place));
    return live_.make(caller, place, node);
  }

  Result<Attributes> link(InodeId id, const Place& place) override {
    TRY(writable(place));
    if (Views::is_view(id)) return fail(Errc::cross_device, "a file of history cannot be linked");
    return live_.link(id, place);
  }

  Status unlink(const Caller& caller, const Place& place) override {
    TRY(writable(place));
    keep_name(place, Loss::deletion);
    return live_.unlink(caller, place);
  }

  Status remove_directory(const Place& place) override {
    TRY(writable(place));
    return live_.remove_directory(place);
  }

  Status rename(const Caller& caller, const Place& from, const Place& to,
                fs::RenameMode mode) override {
    TRY(writable(from));
    TRY(writable(to));
    if (mode == fs::RenameMode::replace) keep_name(to, Loss::replacement);
    TRY(live_.rename(caller, from, to, mode));
    note_if_directory(to);
    if (mode == fs::RenameMode::exchange) note_if_directory(from);
    return {};
  }

  Status change(InodeId id, const fs::AttributeChange& change) override {
    TRY(writable(id));
    return live_.change(id, change);
  }

  Result<fs::Opened> create(const Caller& caller, const Place& place, mode_t permissions) override {
    TRY(writable(place));
    return live_.create(caller, place, permissions);
  }

  Result<fs::Opened> open(const Caller& caller, InodeId id, fs::OpenFlags flags) override {
    if (flags.write || flags.truncate) {
      TRY(writable(id));
      if (flags.truncate || !flags.append) keep(id, Loss::bytes);
    }
    if (!Views::is_view(id)) return live_.open(caller, id, flags);
    const store::ContentPtr content =
        TRY(parts_.store.content(TRY(views_.entry(id)).inode.content));
    auto handle = std::make_unique<RecordedHandle>(TRY(parts_.store.reader(content)));
    const Attributes attributes = TRY(views_.attributes(id));
    return fs::Opened{attributes, std::move(handle)};
  }

  Status truncate(const Caller& caller, InodeId id, uint64_t size) override {
    TRY(writable(id));
    keep(id, Loss::bytes);
    return live_.truncate(caller, id, size);
  }

  Result<std::string> get_xattr(InodeId id, std::string_view name) override {
    if (!Views::is_view(id)) return live_.get_xattr(id, name);
    const fs::Xattrs xattrs = recorded_xattrs(id);
    if (const auto found = xattrs.find(std::string(name)); found != xattrs.end())
      return found->second;
    return fail(Errc::no_attribute, "no such attribute");
  }

  Result<std::vector<std::string>> list_xattrs(InodeId id) override {
    if (!Views::is_view(id)) return live_.list_xattrs(id);
    std::vector<std::string> names;
    for (const auto& [name, value] : recorded_xattrs(id)) names.push_back(name);
    return names;
  }

  Status set_xattr(InodeId id, std::string_view name, std::string_view value,
                   fs::XattrMode mode) override {
    TRY(writable(id));
    return live_.set_xattr(id, name, value, mode);
  }

  Status remove_xattr(InodeId id, std::string_view name) override {
    TRY(writable(id));
    return live_.remove_xattr(id, name);
  }

  Result<Capacity> capacity() override { return live_.capacity(); }
  fs::CacheNotices& cache_notices() override { return live_.cache_notices(); }

  Status sync() override { return live_.sync(); }

 private:
  fs::Xattrs recorded_xattrs(InodeId id) {
    fs::Xattrs xattrs = views_.entry(id).value_or(Entry()).xattrs;
    xattrs.erase("security.capability");  // It would grant what a set-user-id bit does.
    return xattrs;
  }

  // If this fails, or a crash comes first, the files wait for their deltas until the next `gc`.
  void note_if_directory(const Place& moved) {
    const Result<fs::DirectoryEntry> entry = fs::load_entry(parts_.engine, moved);
    if (!entry || !S_ISDIR(entry->type) || !parts_.settings.deltas) return;
    (void)parts_.engine.transact([&](kv::Transaction& transaction) -> Status {
      mark_moved(transaction, entry->id);
      return {};
    });
    parts_.pairing.wake();
  }

  void keep_name(const Place& place, Loss loss) {
    if (const auto entry = fs::load_entry(parts_.engine, place)) keep(entry->id, loss);
  }

  // A failure to keep history does not fail the change: a damaged file must stay removable.
  void keep(InodeId id, Loss loss) {
    const auto cut = [&]() -> Status {
      TRY(live_.commit_closed_files());
      return cut_before_loss(parts_, TRY(fs::load_inode(parts_.engine, id)), loss);
    };
    if (const Status kept = cut(); !kept && !kept.is(Errc::not_found)) {
      log::warning("cannot cut a version before changing inode {}: {}", id.value,
                   kept.error().message);
    }
  }

  Parts& parts_;
  fs::LiveFilesystem& live_;
  Views& views_;
};

}  // namespace

std::unique_ptr<fs::Filesystem> make_versioned_filesystem(Parts& parts) {
  return std::make_unique<VersionedFilesystem>(parts);
}

}  // namespace ckptfs::history
