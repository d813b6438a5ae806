#include "ckptfs/history/entry.h"

namespace ckptfs::history {

Result<std::unique_ptr<store::FileReader>> open_bytes(store::Store& store, const fs::Inode& file) {
  return store.reader(TRY(store.content(file.content)));
}

void write_tree(WireWriter& out, const Tree& tree) {
  out.varint(tree.id.value);
  if (tree.id)
    out.varint(tree.entries).varint(tree.files).varint(tree.bytes).varint(tree.tensor_files);
}

Tree read_tree(WireReader& in) {
  const TreeId id{in.varint()};
  return id ? Tree{id, in.varint(), in.varint(), in.varint(), in.varint()} : Tree();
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
