#include "ckptfs/history/entry.h"

namespace ckptfs::history {
namespace {

constexpr uint64_t kHasGaps = uint64_t{1} << 62;  // Stored in a tree's id.

}  // namespace

Result<std::unique_ptr<store::FileReader>> open_bytes(store::Store& store, const fs::Inode& file) {
  return store.reader(TRY(store.content(file.content)));
}

Tree totals_of(const Entry& entry, const FilePolicy& files) {
  if (entry.is_directory())
    return {
        {}, 1, entry.tree.files, entry.tree.bytes, entry.tree.tensor_files, entry.tree.has_gaps};
  return {{}, 1, 1, entry.inode.size, files.may_hold_tensors(entry.inode) ? 1U : 0U};
}

Result<bool> is_alive(kv::Reader& reader, const Entry& entry) {
  Result<fs::Inode> loaded = fs::load_inode(reader, entry.inode.id);
  if (loaded.is(Errc::not_found)) return false;
  const fs::Inode now = TRY(std::move(loaded));
  return now.names > 0 && now.content == entry.inode.content;
}

void write_tree(WireWriter& out, const Tree& tree) {
  out.varint(tree.id.value | (tree.has_gaps ? kHasGaps : 0));
  if (tree.id)
    out.varint(tree.entries).varint(tree.files).varint(tree.bytes).varint(tree.tensor_files);
}

Tree read_tree(WireReader& in) {
  const uint64_t stored = in.varint();
  const TreeId id{stored & ~kHasGaps};
  if (!id) return {};
  return {id, in.varint(), in.varint(), in.varint(), in.varint(), (stored & kHasGaps) != 0};
}

void write_entry(WireWriter& out, const Entry& entry) {
  out.varint(entry.inode.id.value).text(fs::encode_inode(entry.inode)).varint(entry.xattrs.size());
  for (const auto& [name, value] : entry.xattrs) out.text(name).text(value);
  if (entry.is_directory()) write_tree(out, entry.tree);
}

Entry read_entry(WireReader& in) {
  const InodeId id{in.varint()};
  Result<fs::Inode> inode = fs::decode_inode(id, in.text());
  if (!inode) in.reject();
  Entry entry{std::move(inode).value_or(fs::Inode())};
  for (uint64_t left = in.varint(); left > 0 && in.ok(); --left) {
    const std::string name(in.text());
    entry.xattrs[name] = in.text();
  }
  if (entry.is_directory()) entry.tree = read_tree(in);
  return entry;
}

Result<Entry> live_entry(kv::Reader& reader, InodeId id) {
  Entry entry{.inode = TRY(fs::load_inode(reader, id)), .live = true};
  entry.xattrs = TRY(fs::load_xattrs(reader, entry.inode));
  return entry;
}

Result<std::optional<Entry>> live_entry(kv::Reader& reader, const fs::Place& place) {
  const std::optional<fs::DirectoryEntry> found = TRY(fs::find_entry(reader, place));
  if (!found) return std::nullopt;
  Result<Entry> loaded = live_entry(reader, found->id);
  if (loaded.is(Errc::not_found)) return std::nullopt;  // It was removed just now.
  Entry entry = TRY(std::move(loaded));
  entry.inode.place = place;
  return entry;
}

}  // namespace ckptfs::history
