#include "copier.h"

#include <sys/xattr.h>

#include <cerrno>

#include "ckptfs/history/entry.h"

namespace ckptfs::mirror {
namespace {

constexpr uint64_t kPiece = kMiB;
constexpr size_t kMostText = 4 * kKiB;

Failure changed_meanwhile() { return fail(Errc::busy, "it changed while it was being read"); }

// Only users' own: the others are for the filesystem that they are on.
fs::Xattrs xattrs_of(const std::string& path) {
  const auto fetch = [](const auto& call) {
    std::string text(static_cast<size_t>(std::max<ssize_t>(call(nullptr, 0), 0)), '\0');
    if (!text.empty())
      text.resize(static_cast<size_t>(std::max<ssize_t>(call(text.data(), text.size()), 0)));
    return text;
  };
  fs::Xattrs found;
  const std::string names = fetch(std::bind_front(::llistxattr, path.c_str()));
  for (size_t at = 0; at < names.size(); at = names.find('\0', at) + 1) {
    const std::string name = &names[at];
    if (name.starts_with("user.") && !name.starts_with("user.ckptfs."))
      found[name] = fetch(std::bind_front(::lgetxattr, path.c_str(), name.c_str()));
  }
  return found;
}

}  // namespace

Result<InodeId> Copier::make_directory(const fs::Place& place, std::string_view path) {
  const InodeId id = TRY(live_.make(caller_, place, {S_IFDIR | 0755})).id;
  if (!is_within(path, below_)) return id;
  const std::string own(path.substr(std::min(path.size(), below_.size() + !below_.empty())));
  const std::optional<PlainFile> model = plain_.look(own).value_or(std::nullopt);
  if (model && model->is_directory()) TRY(copy_attributes(own, *model, id));
  return id;
}

Result<std::optional<fs::Place>> Copier::place_of(std::string_view path, bool makes_directories) {
  const std::string whole = join_path(below_, path);
  fs::Place place{fs::kRoot};
  for (size_t begin = 0;;) {
    const size_t end = whole.find('/', begin);
    place.name = whole.substr(begin, end - begin);
    if (end == whole.npos) return place;
    const auto entry = TRY(fs::find_entry(volume_.records(), place));
    const bool is_directory = entry && S_ISDIR(entry->type);
    if (!is_directory && !makes_directories) return std::nullopt;
    if (!is_directory) TRY(clear(place));
    place.directory = is_directory ? entry->id : TRY(make_directory(place, whole.substr(0, end)));
    begin = end + 1;
  }
}

Result<std::optional<fs::Inode>> Copier::find(std::string_view path) {
  if (below_.empty() && path.empty()) return TRY(fs::load_inode(volume_.records(), fs::kRoot));
  const std::optional<fs::Place> place = TRY(place_of(path, false));
  if (!place) return std::nullopt;
  const auto entry = TRY(history::live_entry(volume_.records(), *place));
  return entry ? std::optional(entry->inode) : std::nullopt;
}

Status Copier::read_pieces(const Descriptor& file, uint64_t from, uint64_t to,
                           const std::function<Status(uint64_t, Bytes)>& take) {
  for (uint64_t offset = from; offset < to; offset += kPiece) {
    const size_t length = std::min(kPiece, to - offset);
    const MutableBytes piece = buffer_.resize(kPiece).first(length);
    if (TRY(read_at(file, offset, piece)) < length) return changed_meanwhile();
    TRY(take(offset, piece));
  }
  return {};
}

Result<bool> Copier::agrees_from(const Descriptor& file, const fs::Inode& stored, uint64_t offset) {
  const auto bytes = TRY(history::open_bytes(volume_.store(), stored));
  const Status compared =
      read_pieces(file, offset, stored.size, [&](uint64_t at, Bytes piece) -> Status {
        if (joined(TRY(bytes->read(at, piece.size()))) == text_of(piece)) return {};
        return changed_meanwhile();
      });
  if (compared.is(Errc::busy) || compared.is(Errc::corrupt)) return false;
  TRY(compared);
  return true;
}

Result<bool> Copier::is_same(const std::string& path, const PlainFile& file,
                             const fs::Inode& stored) {
  if ((file.mode & S_IFMT) != (stored.mode & S_IFMT)) return false;
  if (file.is_link()) return TRY(plain_.read_link(path)) == stored.symlink_target;
  if (!file.is_file()) return true;
  if (stored.unfinished || file.size != stored.size) return false;
  // The same time to the nanosecond was copied from one to the other. Whole seconds may be chance.
  if (file.modified == stored.modified && file.modified.nanoseconds != 0) return true;
  return agrees_from(TRY(plain_.open(path)), stored, 0);
}

Result<bool> Copier::ends_as_stored(const std::string& path, const PlainFile& file,
                                    uint64_t length) {
  const std::optional<fs::Inode> stored = TRY(find(path));
  const Result<Descriptor> opened = plain_.open(path);
  if (!stored || !opened || stored->size != file.size) return false;
  return agrees_from(*opened, *stored, file.size - std::min(file.size / 4, length));
}

bool Copier::ends_in_a_hole(const std::string& path, const PlainFile& file) const {
  const Result<Descriptor> opened = plain_.open(path);
  return opened && file.size > 0 &&
         ::lseek(opened->get(), static_cast<off_t>(file.size - 1), SEEK_DATA) < 0 && errno == ENXIO;
}

Result<std::string> Copier::stored_text(const fs::Inode& stored) {
  if (!stored.is_file()) return stored.symlink_target;
  return joined(TRY(TRY(history::open_bytes(volume_.store(), stored))->read(0, kMostText)));
}

std::string Copier::plain_text(const std::string& path) const {
  const Result<Descriptor> file = plain_.open(path);
  return file ? read_to_end(*file, kMostText) : plain_.read_link(path).value_or("");
}

Result<store::ContentPtr> Copier::stage(const Descriptor& file, const PlainFile& seen,
                                        bool may_grow, const OnPiece& on_piece) {
  store::Store& store = volume_.store();
  store::WriteObserver nobody;
  const auto writer = TRY(store.writer(nullptr, nobody));
  const auto write = [&](uint64_t offset, Bytes piece) -> Status {
    TRY(writer->write(offset, piece));
    store.wait_for_room(Cancellation::of_this_thread());
    return on_piece(piece.size());
  };
  for (uint64_t offset = 0; offset < seen.size;) {
    const off_t data = ::lseek(file.get(), static_cast<off_t>(offset), SEEK_DATA);
    if (data < 0 && errno == ENXIO) break;
    const off_t hole = data < 0 ? data : ::lseek(file.get(), data, SEEK_HOLE);
    const bool is_found = hole > data;
    const uint64_t end = is_found ? std::min(static_cast<uint64_t>(hole), seen.size) : seen.size;
    TRY(read_pieces(file, is_found ? static_cast<uint64_t>(data) : offset, end, write));
    offset = end;
  }
  const PlainFile after = TRY(status_of(file));
  const bool has_grown = after.identity == seen.identity && after.size >= seen.size;
  if (!after.is_unwritten_since(seen) && !(may_grow && has_grown)) return changed_meanwhile();
  TRY(writer->grow_to(seen.size));
  store::ContentPtr content = TRY(writer->seal());
  // Otherwise its commit would copy to the spool what is about to be in a pack.
  if (seen.size >= history::kLargeBytes) {
    content->hurry();
    TRY(content->wait());
  }
  return content;
}

Status Copier::clear(const fs::Place& place) {
  const auto entry = TRY(fs::find_entry(volume_.records(), place));
  if (!entry) return {};
  if (!S_ISDIR(entry->type)) return live_.unlink(caller_, place);
  return live_.edit([&](fs::Editor& editor) { return editor.remove(place); });
}

Status Copier::copy_attributes(const std::string& path, const PlainFile& seen, InodeId id) {
  for (const auto& [name, value] : xattrs_of(plain_.full(path)))
    TRY(live_.set_xattr(id, name, value, fs::XattrMode::either));
  fs::AttributeChange change{.accessed = seen.accessed, .modified = seen.modified};
  // As with cp, only root keeps owners, and so the bits that lend an owner's rights.
  const bool keeps_owner = caller_.uid == 0 || caller_.uid == seen.uid;
  if (!seen.is_link()) change.permissions = seen.mode & (keeps_owner ? ALLPERMS : ACCESSPERMS);
  if (keeps_owner) {
    change.uid = seen.uid;
    change.gid = seen.gid;
  }
  return live_.change(id, change);
}

Status Copier::put(const std::string& path, const PlainFile& seen,
                   const store::ContentPtr& content) {
  const std::optional<fs::Inode> old = TRY(find(path));
  if (old && old->is_directory() && seen.is_directory())
    return copy_attributes(path, seen, old->id);
  const std::string target = seen.is_link() ? TRY(plain_.read_link(path)) : "";
  const fs::Place place = *TRY(place_of(path, true));
  const bool overwrites = old && old->is_file() && old->names == 1 && seen.is_file();
  if (!overwrites) TRY(clear(place));
  if (!seen.is_file()) {
    const fs::NewNode node{.mode = seen.mode, .symlink_target = target};
    return copy_attributes(path, seen, TRY(live_.make(caller_, place, node)).id);
  }
  const fs::Opened opened =
      TRY(overwrites ? live_.open(caller_, old->id, {.write = true, .truncate = true})
                     : live_.create(caller_, place, seen.mode & ACCESSPERMS));
  if (content) TRY(opened.handle->fill(caller_, *TRY(volume_.store().reader(content))));
  TRY(copy_attributes(path, seen, opened.attributes.id));
  return opened.handle->release();
}

Status Copier::put_hard_link(const std::string& path, const std::string& existing) {
  const std::optional<fs::Inode> file = TRY(find(existing));
  if (!file) return fail(Errc::not_found, "the store no longer has {}", existing);
  const fs::Place place = *TRY(place_of(path, true));
  TRY(clear(place));
  TRY(live_.link(file->id, place));
  return {};
}

Status Copier::put_placeholder(const std::string& path) {
  const fs::Place place = *TRY(place_of(path, true));
  TRY(clear(place));
  TRY(live_.create(caller_, place, 0600));  // Its handle goes without a release, as a killed one.
  return {};
}

Status Copier::append(const Descriptor& file, const PlainFile& seen, const fs::Inode& stored,
                      const OnPiece& on_piece) {
  const auto handle = TRY(live_.open(caller_, stored.id, {.write = true, .append = true})).handle;
  Status copied =
      read_pieces(file, stored.size, seen.size, [&](uint64_t offset, Bytes piece) -> Status {
        TRY(handle->write(caller_, offset, piece));
        volume_.store().wait_for_room(Cancellation::of_this_thread());
        return on_piece(piece.size());
      });
  if (copied) TRY(live_.change(stored.id, {.modified = seen.modified}));
  TRY(handle->release());
  return copied;
}

Status Copier::move(std::string_view from, std::string_view to) {
  const fs::Place source = *TRY(place_of(from, true));
  const fs::Place target = *TRY(place_of(to, true));
  TRY(clear(target));
  return live_.rename(caller_, source, target, fs::RenameMode::replace);
}

Result<bool> Copier::remove(std::string_view path) {
  const std::optional<fs::Inode> old = TRY(find(path));
  if (!old) return true;
  if (old->entries > 0) return false;
  const fs::Place place = *TRY(place_of(path, false));
  TRY(old->is_directory() ? live_.remove_directory(place) : live_.unlink(caller_, place));
  return true;
}

}  // namespace ckptfs::mirror
