#include "versioned_filesystem.h"

#include "ckptfs/base/log.h"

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
  Status fill(const Caller&, const store::FileReader&) override { return read_only(); }
  uint64_t change_count() override { return 0; }
  Status sync() override { return {}; }
  Status flush(const Caller&) override { return {}; }
  Status release() override { return {}; }

 private:
  const std::unique_ptr<store::FileReader> bytes_;
};

class VersionedFilesystem final : public fs::Filesystem {
 public:
  VersionedFilesystem(const Backing& backing, Views& views, VersionTriggers& triggers,
                      YieldingBytes& yielding_bytes, Listener& listener,
                      decltype(Settings::freezes) freezes)
      : live_(backing.live),
        reader_(backing.engine),
        store_(backing.store),
        views_(views),
        triggers_(triggers),
        yielding_bytes_(yielding_bytes),
        listener_(listener),
        freezes_(freezes) {}

  Result<Attributes> lookup(const Place& place, const Caller& caller) override {
    const bool in_history = Views::is_view(place.directory) || place.name == fs::kReservedName;
    if (in_history) return views_.lookup(place, caller);
    if (freezes_ != nullptr) {
      std::optional<Entry> entry = TRY(live_entry(reader_, place));
      if (entry && entry->inode.is_file() && freezes_(entry->inode))
        return views_.freeze(std::move(*entry));
    }
    return live_.lookup(place);
  }

  Result<Attributes> attributes(InodeId id) override {
    return Views::is_view(id) ? views_.attributes(id) : live_.attributes(id);
  }

  Result<std::string> read_link(InodeId id) override {
    if (!Views::is_view(id)) return live_.read_link(id);
    return TRY(views_.entry(id)).inode.symlink_target;
  }

  void before_listing() override { live_.before_listing(); }

  Result<std::vector<fs::DirectoryEntry>> list(InodeId id, uint64_t cookie, size_t limit,
                                               const Caller& caller) override {
    return Views::is_view(id) ? views_.list(id, cookie, limit, caller)
                              : live_.list(id, cookie, limit);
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
    version_before_unlinking(place, Loss::deletion);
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
    if (mode == fs::RenameMode::replace) version_before_unlinking(to, Loss::replacement);
    TRY(live_.rename(caller, from, to, mode));
    listener_.renamed_to(to);
    if (mode == fs::RenameMode::exchange) listener_.renamed_to(from);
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
      if (flags.truncate || !flags.append) version_before(id, Loss::bytes);
    }
    if (!Views::is_view(id)) return live_.open(caller, id, flags);
    TRY(views_.entry(id));  // Brings the view up to date.
    const Attributes attributes = TRY(views_.attributes(id));
    return fs::Opened{attributes, TRY(reopen(0, id, attributes.content, false))};
  }

  Result<std::unique_ptr<fs::Handle>> reopen(uint64_t request, InodeId id, ContentId content,
                                             bool writable) override {
    if (!Views::is_view(id)) return live_.reopen(request, id, content, writable);
    return std::make_unique<RecordedHandle>(TRY(store_.reader(TRY(store_.content(content)))));
  }

  Status truncate(const Caller& caller, InodeId id, uint64_t size) override {
    TRY(writable(id));
    version_before(id, Loss::bytes);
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

  Result<Capacity> capacity() override {
    Capacity capacity = TRY(live_.capacity());
    if (capacity.total_bytes == store::kUnlimited.total_bytes) return capacity;
    capacity.available_bytes =
        std::min(capacity.total_bytes, capacity.available_bytes + yielding_bytes_.get());
    return capacity;
  }
  fs::CacheNotices& cache_notices() override { return live_.cache_notices(); }

  Status sync() override { return live_.sync(); }

 private:
  fs::Xattrs recorded_xattrs(InodeId id) {
    fs::Xattrs xattrs = views_.entry(id).value_or(Entry()).xattrs;
    xattrs.erase("security.capability");  // It would grant what a set-user-id bit does.
    return xattrs;
  }

  void version_before_unlinking(const Place& place, Loss loss) {
    if (const auto entry = fs::load_entry(reader_, place)) version_before(entry->id, loss);
  }

  // A failure to keep history does not fail the change: a damaged file must stay removable.
  void version_before(InodeId id, Loss loss) {
    const auto make_version = [&]() -> Status {
      TRY(live_.commit_closed_files());
      return triggers_.version_before_loss(TRY(fs::load_inode(reader_, id)), loss);
    };
    if (const Status made = make_version(); !made && !made.is(Errc::not_found)) {
      log::warning("cannot make a version before changing inode {}: {}", id.value,
                   made.error().message);
    }
  }

  fs::LiveFilesystem& live_;
  kv::Reader& reader_;
  store::Store& store_;
  Views& views_;
  VersionTriggers& triggers_;
  YieldingBytes& yielding_bytes_;
  Listener& listener_;
  const decltype(Settings::freezes) freezes_;
};

}  // namespace

std::unique_ptr<fs::Filesystem> make_versioned_filesystem(const Backing& backing, Views& views,
                                                          VersionTriggers& triggers,
                                                          YieldingBytes& yielding_bytes,
                                                          Listener& listener,
                                                          decltype(Settings::freezes) freezes) {
  return std::make_unique<VersionedFilesystem>(backing, views, triggers, yielding_bytes, listener,
                                               freezes);
}

}  // namespace ckptfs::history
